//! The cache key: one digest of all that a run is given, other than files.
//!
//! A command is a function of the definitions and of the values that their templates see, so the key holds those. It
//! takes definitions, options and settings whole, and names only what it leaves out, so a new field counts by itself.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::environment;
use super::key_inputs::KeyInputs;
use super::salt::Salt;
use super::scripts::Scripts;
use crate::domain::{Action, Object, Settings, Template, Tool, ValueKind, Variables};
use crate::error::Result;
use crate::pipeline::cleanup_variables::names_in;
use crate::pipeline::render::variables_for;
use crate::stop::Stop;
use crate::text;

/// The options that say how a tree is driven, and change no result. `vars` is part of the settings by now.
const DRIVING_OPTIONS: [&str; 5] = ["force", "jobs", "retry_from", "vars", "when_broken"];

/// The options that only a model's work depends on.
const FOR_MODELS: [&str; 3] = ["fresh", "model", "turn"];

/// What the templates of every tool see, whatever its input.
const SHARED_NAMES: [&str; 4] = ["env", "now", "today", "vars"];

#[derive(Clone, Serialize, Deserialize)]
pub struct CacheKey {
    /// The digest of all the parts. It alone decides whether two keys are the same.
    pub digest: String,
    /// Each part's name and 16 bits of its digest, to say which has changed.
    parts: Vec<(String, u16)>,
}

struct KeyBuilder {
    salt: Salt,
    whole: Sha256,
    parts: Vec<(String, u16)>,
}

impl KeyBuilder {
    fn add(&mut self, name: String, value: &impl Serialize) {
        let digest = self.salt.digest(&json!([name, value]).to_string());
        self.whole.update(digest);
        let short = u16::from_be_bytes([digest[0], digest[1]]);
        self.parts.push((name, short));
    }

    /// Adds a part for each value. They are sorted, so the order in which they were given makes no difference.
    fn add_each(&mut self, kind: &str, values: &Object) {
        for name in BTreeSet::from_iter(values.keys()) {
            self.add(format!("{kind} `{name}`"), &values[name]);
        }
    }
}

impl CacheKey {
    /// Which part has changed, in words.
    pub fn difference_from(&self, earlier: &Self) -> Option<String> {
        if self.digest == earlier.digest {
            return None;
        }
        let mut changed = self
            .parts
            .iter()
            .filter(|part| !earlier.parts.contains(part));
        let mut gone = earlier
            .parts
            .iter()
            .filter(|part| !self.parts.contains(part));
        Some(match changed.next().or_else(|| gone.next()) {
            Some((name, _)) => format!("{name} changed"),
            None => "a value that it is given changed".to_owned(),
        })
    }

    /// Replaces this key with `earlier`, if that has all of this one's parts.
    pub fn complete_from(&mut self, earlier: &Self) {
        if self.parts.iter().all(|part| earlier.parts.contains(part)) {
            self.clone_from(earlier);
        }
    }
}

impl KeyInputs<'_> {
    /// Computes the key, and also returns the script files that the tool's commands start.
    pub fn key(&self, stop: &Stop) -> Result<(CacheKey, BTreeSet<PathBuf>)> {
        let settings = &self.workspace.settings;
        let mut key = KeyBuilder {
            salt: Salt::of(self.workspace)?,
            whole: Sha256::new(),
            parts: Vec::new(),
        };

        key.add_each("the input", self.input);
        key.add_each("the context value", self.context);
        let reach = Vec::from_iter(self.catalog.reachable_from(self.tool).into_values());
        key.add_each("the var", &self.workspace.vars_for(&json!(reach))?);
        for (name, tool) in self.catalog.reachable_from(self.tool) {
            key.add(format!("the definition of {name}"), &tool.digest());
        }
        for (name, made) in self.made.by_tool() {
            key.add(format!("the result of {name}"), made);
        }
        key.add("its sandbox".into(), &self.is_sandboxed);

        let own_work = self.own_work();
        let working = Vec::from_iter(self.catalog.reachable_from(&own_work).into_values());
        if let Value::Object(mut options) = json!(self.origin.options) {
            options
                .retain(|name, value| !DRIVING_OPTIONS.contains(&name.as_str()) && *value != false);
            if !working.iter().any(|tool| tool.uses_model()) {
                options.retain(|name, _| !FOR_MODELS.contains(&name.as_str()));
            }
            key.add_each("the option", &options);
        }

        let mut scripts = Scripts {
            stop: stop.clone(),
            ..Scripts::default()
        };
        let mut times = Vec::new();
        for tool in &working {
            let definition = json!(tool);
            scripts.variables.extend(names_in(&definition.to_string()));
            if tool.name == self.tool.name {
                scripts.add_tool(self.workspace, tool, self.input, self.variables);
                let parameters = tool.parameters();
                let mut known =
                    Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
                known.push("context");
                self.add_times(&definition, self.variables, &known, &mut times);
                continue;
            }
            let variables = self.shared_variables(tool);
            scripts.add_tool(self.workspace, tool, &Object::new(), &variables);
            self.add_times(&definition, &variables, &[], &mut times);
            // Such a parameter may be given as `yesterday`.
            if tool
                .parameters()
                .iter()
                .any(|parameter| parameter.kind() == ValueKind::Date)
            {
                times.push(self.origin.time.today.to_string());
            }
        }
        key.add("the date or time that it uses".into(), &times);

        let mut secrets = BTreeSet::new();
        for tool in &working {
            for name in tool.secret_names() {
                secrets.insert((name, self.workspace.secret_for(Some(tool), name)?));
            }
        }
        for (name, value) in secrets {
            key.add(format!("the secret {name}"), &value);
        }

        for (name, value) in environment::of(self, &working, &scripts.variables)? {
            key.add(format!("the environment variable {name}"), &value);
        }
        let uses_services =
            |tool: &&Tool| !matches!(tool.action, Action::Command(_) | Action::Steps(_));
        if working.iter().any(uses_services) {
            key.add("tools.yaml".into(), &other_settings(settings));
        }

        let key = CacheKey {
            digest: hex::encode(key.whole.finalize()),
            parts: key.parts,
        };
        Ok((key, scripts.files))
    }

    /// The tool without the parts that run even when it is skipped.
    fn own_work(&self) -> Tool {
        let mut tool = self.tool.clone();
        tool.context.clear();
        tool.skip_if = None;
        tool.flow.deps.clear();
        tool.flow.lock = None;
        tool.flow.preconditions.clear();
        tool.flow.up_to_date.clear();
        tool
    }

    fn shared_variables(&self, tool: &Tool) -> Variables {
        let input = Object::new();
        variables_for(self.workspace, self.origin, tool, &input, self.is_sandboxed)
    }

    /// Adds what the templates in `part` make of `now` and `today`. The time itself always changes, so only that
    /// counts. A template that reads more than the `known` names cannot be rendered yet, and stands for the time
    /// itself.
    fn add_times(
        &self,
        part: &Value,
        variables: &Variables,
        known: &[&str],
        times: &mut Vec<String>,
    ) {
        match part {
            Value::Array(items) => {
                for item in items {
                    self.add_times(item, variables, known, times);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    match field {
                        Value::String(condition) if name == "if" || name == "skip_if" => {
                            let template = format!("{{{{ {condition} }}}}").into();
                            self.add_times(&template, variables, known, times);
                        }
                        _ => self.add_times(field, variables, known, times),
                    }
                }
            }
            Value::String(text) if text.contains("now") || text.contains("today") => {
                let template = Template::new(text);
                let names = template.names().unwrap_or_default();
                let names = BTreeSet::from_iter(names.iter().map(|name| first_part(name)));
                let time = if names.contains("now") {
                    self.origin.time.now.to_string()
                } else if names.contains("today") {
                    self.origin.time.today.to_string()
                } else {
                    return;
                };
                let is_known = |name| SHARED_NAMES.contains(name) || known.contains(name);
                if names.iter().all(is_known) {
                    times.push(template.render(&variables.clone()).unwrap_or(time));
                } else {
                    times.push(time);
                }
            }
            _ => {}
        }
    }
}

fn first_part(dotted: &str) -> &str {
    dotted.split('.').next().unwrap_or_default()
}

/// A digest of the models, the servers and the like: all but the settings that are parts of their own, or change no
/// result.
fn other_settings(settings: &Settings) -> String {
    let others = Settings {
        vars: Object::new(),
        env: Default::default(),
        dotenv: Vec::new(),
        computed: Default::default(),
        secrets: Default::default(),
        include: Vec::new(),
        timezone: None,
        prices: Default::default(),
        budget: Default::default(),
        approval_defaults: Default::default(),
        approval_expiry: None,
        retention: None,
        max_log_size: None,
        max_total_log_size: None,
        max_parallel: None,
        ..settings.clone()
    };
    text::digest(&format!("{others:?}"))
}
