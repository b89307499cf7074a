//! A call as it is shown to whoever decides on it: an outline of its work, and then its input, whole and last.

use console::{Term, style};
use serde_json::Value;

use super::format;
use super::verbatim::VerbatimField;
use crate::domain::{Object, plain_text};
use crate::text;

/// The fields that hold an author's text. A caller's values are in the input, which is never shortened.
const WRITTEN: [&str; 6] = [
    "script",
    "query",
    "write_query",
    "system_prompt",
    "prompt",
    "transform_prompt",
];
const MOST_LINES: usize = 5;
/// The rows that are not entries: the headings above, and the question or the hint below.
const FRAME_ROWS: usize = 6;

/// Describes a call. `for_stderr` says where it will be printed, since only one of the streams may take colours.
pub fn describe(preview: &Value, for_stderr: bool) -> String {
    let mut work = preview.as_object().cloned().unwrap_or_default();
    let input = work.shift_remove("scope").unwrap_or_default();
    work.shift_remove("tool_name");
    outline(&mut work);
    // Standard error still knows the terminal when the result goes through a pager.
    let own_size = if for_stderr {
        None
    } else {
        Term::stdout().size_checked()
    };
    let (height, width) = own_size.unwrap_or_else(|| Term::stderr().size());
    let entries = |fields: &Object| -> Vec<VerbatimField> {
        fields
            .iter()
            .map(|(name, value)| VerbatimField::new(name, value, width.into()))
            .collect()
    };
    let work = entries(&work);
    let mut input = input.as_object().map(entries).unwrap_or_default();

    let rows = |entries: &[VerbatimField]| entries.iter().map(VerbatimField::rows).sum::<usize>();
    let room = usize::from(height).saturating_sub(FRAME_ROWS);
    let scrolls = rows(&work) + rows(&input) > room;
    let mut ending = String::new();
    if rows(&input) > room {
        // The longest value comes first, so that it cannot push the short ones off the last screen.
        input.sort_by_key(|entry| std::cmp::Reverse(entry.rows()));
        ending = format!(
            "\n(the input has {}: scroll up for its start)",
            text::count(rows(&input), "line")
        );
    }

    let draw = |entries: &[VerbatimField]| {
        entries
            .iter()
            .map(|entry| entry.draw(scrolls))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let input = if input.is_empty() {
        "Input: none".into()
    } else {
        format!("Input:\n{}{ending}", draw(&input))
    };
    let input = if for_stderr {
        style(input).for_stderr()
    } else {
        style(input)
    };
    format!("{}\n\n{}", draw(&work), input.bold())
}

/// What a model wrote beside its calls, set off so that it cannot pass for a part of the question.
pub fn quote(said: &str) -> String {
    VerbatimField::new(
        "the model said",
        &said.trim().into(),
        Term::stderr().size().1.into(),
    )
    .draw(true)
}

/// Only the input of a call, whole, for a list of several calls.
pub fn input_of(preview: &Value) -> String {
    let input = preview["scope"].as_object().into_iter().flatten();
    let width = Term::stderr().size().1.into();
    input
        .map(|(name, value)| format!("\n{}", VerbatimField::new(name, value, width).draw(true)))
        .collect()
}

/// Shortens the description of a call's work to what a decision needs.
fn outline(work: &mut Object) {
    work.retain(|name, _| !matches!(name.as_str(), "mode" | "approval"));
    for (name, value) in work {
        match (name.as_str(), &mut *value) {
            ("context", Value::Array(steps)) => {
                for step in steps {
                    *step = in_brief(step).into();
                }
            }
            ("steps", Value::Array(steps)) => steps
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(outline),
            ("shell", Value::Array(words)) => {
                *value = words
                    .iter()
                    .map(plain_text)
                    .collect::<Vec<_>>()
                    .join(" ")
                    .into()
            }
            (name, Value::String(written))
                if WRITTEN.contains(&name) && written.lines().count() > MOST_LINES =>
            {
                *written = format!(
                    "({} not shown)",
                    text::count(written.lines().count(), "line")
                )
            }
            _ => {}
        }
    }
}

/// A step on one line, such as `fs.locate (read-local) path=a`.
fn in_brief(step: &Value) -> String {
    let risk = step["risk"]
        .as_str()
        .map(|risk| format!(" ({risk})"))
        .unwrap_or_default();
    let input = step["scope"].as_object().or(step["with"].as_object());
    let input = input
        .map(|input| format::input(input, 60))
        .unwrap_or_default();
    format!("{}{risk} {input}", plain_text(&step["tool_name"]))
        .trim_end()
        .to_owned()
}
