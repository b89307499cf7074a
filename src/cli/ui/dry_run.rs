//! `run --dry-run` for people: the commands in an order in which they could run, with the rest as comments.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::{format, out, safe};
use crate::domain::{Mode, Object, Word, plain_text};

/// Fields that are shown in another way, or that say nothing about what a call does.
const NO_DETAILS: [&str; 14] = [
    "tool_name",
    "mode",
    "id",
    "description",
    "needs",
    "scope",
    "risk",
    "deps",
    "context",
    "steps",
    "finally",
    "command",
    "script",
    "forecast",
];

pub fn print(preview: &Object) {
    let mode = &preview["mode"];
    if mode != Mode::Command.as_str() && mode != Mode::Steps.as_str() {
        return out::line(format::as_yaml(preview));
    }
    let mut listing = DryRunScript::default();
    listing.add(&json!(preview));
    out::line(safe(listing.text.trim_end()));
    if let Some(forecast) = preview.get("forecast") {
        out::line(format_args!(
            "\n{}",
            format::as_yaml(&json!({"forecast": forecast}))
        ));
    }
}

#[derive(Default)]
struct DryRunScript {
    text: String,
    /// The dependencies so far, by tool and input. Each runs once.
    deps: HashSet<String>,
}

impl DryRunScript {
    fn add(&mut self, call: &Value) {
        for dependency in in_order(&call["deps"], false) {
            let identity = json!([
                dependency["tool_name"],
                dependency["scope"],
                dependency["with"]
            ]);
            if self.deps.insert(identity.to_string()) {
                self.add(dependency);
            }
        }
        for step in in_order(&call["context"], true) {
            self.add(step);
        }
        self.add_own_work(call);
        for list in ["steps", "finally"] {
            for step in in_order(&call[list], true) {
                self.add(step);
            }
        }
    }

    fn add_own_work(&mut self, call: &Value) {
        let mut details = call.as_object().cloned().unwrap_or_default();
        details
            .retain(|name, value| !NO_DETAILS.contains(&name.as_str()) && !is_usual(name, value));
        let mut heading = plain_text(&call["tool_name"]);
        for (name, value) in call["scope"].as_object().into_iter().flatten() {
            let _ = write!(heading, " {name}={}", plain_text(value));
        }
        if let Some(risk) = call["risk"].as_str()
            && call["mode"] != Mode::Steps.as_str()
        {
            let _ = write!(heading, " ({risk})");
        }
        for line in heading.lines() {
            let _ = writeln!(self.text, "# {line}");
        }
        if !details.is_empty() {
            for line in format::as_yaml(&details).lines() {
                let _ = writeln!(self.text, "#   {line}");
            }
        }
        if let Some(script) = call["script"].as_str() {
            let _ = writeln!(self.text, "{}", script.trim_end());
        }
        if let Some(argv) = call["command"].as_array() {
            let words: Vec<String> = argv.iter().map(|word| quoted(&plain_text(word))).collect();
            let _ = writeln!(self.text, "{}", words.join(" "));
        }
    }
}

fn is_usual(name: &str, value: &Value) -> bool {
    match name {
        "approval" => value == "automatic",
        "shell" => *value == json!(["bash", "-e", "-o", "pipefail", "-c"]),
        _ => false,
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), String::from)
}

/// Orders steps as written, except that a step comes after those that it needs. In a chain, a step without `needs`
/// follows the one above.
fn in_order(list: &Value, is_chain: bool) -> Vec<&Value> {
    let steps = list.as_array().map_or(&[][..], Vec::as_slice);
    let mut waiting: Vec<usize> = (0..steps.len()).collect();
    let mut done: HashSet<&Value> = HashSet::new();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |index: &usize| match steps[*index]["needs"].as_array() {
            Some(needs) => needs.iter().all(|need| done.contains(need)),
            None => !is_chain || *index == 0 || done.contains(&steps[index - 1]["id"]),
        };
        let step = &steps[waiting.remove(waiting.iter().position(is_ready).unwrap_or(0))];
        done.insert(&step["id"]);
        ordered.push(step);
    }
    ordered
}
