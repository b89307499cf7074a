//! A call as it is shown to whoever decides on it: an outline of its work, and then its input, whole and last.

use console::style;
use serde_json::Value;

use super::format;
use crate::domain::{Object, plain_text};
use crate::text;

/// The fields that hold an author's text. A caller's values are in the input, which is never shortened.
const WRITTEN: [&str; 6] = ["script", "query", "write_query", "system_prompt", "prompt", "transform_prompt"];
const MOST_LINES: usize = 5;

/// For standard error when `is_aside`, which may differ from standard output in taking colours.
pub fn describe(preview: &Value, is_aside: bool) -> String {
    let mut work = preview.as_object().cloned().unwrap_or_default();
    let input = work.shift_remove("scope").filter(|input| input.as_object().is_some_and(|it| !it.is_empty()));
    work.shift_remove("tool_name");
    outline(&mut work);
    let input = input.map_or("Input: none".into(), |input| {
        format!("Input:\n{}", format::indent(&format::as_yaml(&input)))
    });
    let input = if is_aside { style(input).for_stderr() } else { style(input) };
    format!("{}\n\n{}", format::indent(&format::as_yaml(&work)), input.bold())
}

fn outline(work: &mut Object) {
    work.retain(|name, _| !matches!(name.as_str(), "mode" | "approval"));
    for (name, value) in work {
        match (name.as_str(), &mut *value) {
            ("context", Value::Array(steps)) => {
                steps.iter_mut().for_each(|step| *step = in_brief(step).into())
            }
            ("steps", Value::Array(steps)) => {
                steps.iter_mut().filter_map(Value::as_object_mut).for_each(outline)
            }
            ("shell", Value::Array(words)) => {
                *value = words.iter().map(plain_text).collect::<Vec<_>>().join(" ").into()
            }
            (name, Value::String(written))
                if WRITTEN.contains(&name) && written.lines().count() > MOST_LINES =>
            {
                *written = format!("({} not shown)", text::count(written.lines().count(), "line"))
            }
            _ => {}
        }
    }
}

/// `fs.locate (read-local) path=a`.
fn in_brief(step: &Value) -> String {
    let risk = step["risk"].as_str().map(|risk| format!(" ({risk})")).unwrap_or_default();
    let input = step["scope"].as_object().or(step["with"].as_object());
    let input = input.map(|input| format::input(input, 60)).unwrap_or_default();
    format!("{}{risk} {input}", plain_text(&step["tool_name"])).trim_end().to_owned()
}
