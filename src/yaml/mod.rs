//! The only code that knows serde_yaml, which is no longer maintained and has gaps that are closed here:
//! it has no spans, lets a duplicate key win, leaves `<<` unmerged, expands aliases without a useful
//! bound, and forgets how a number was typed.

mod document;
pub mod edit;
mod locate;
mod node;
mod parse;
mod syntax_hint;

pub use document::{Document, UnlocatedProblem};
pub use node::{Node, YamlPlace};
use serde_json::Value;

use crate::error::{Context, Result};

/// Writes a value as a YAML document.
pub fn to_string(value: &impl serde::Serialize) -> Result<String> {
    serde_yaml::to_string(value).context(|| "cannot write YAML".into())
}

pub fn to_writer(writer: impl std::io::Write, value: &impl serde::Serialize) -> Result<()> {
    serde_yaml::to_writer(writer, value).context(|| "cannot write YAML".into())
}

/// Writes a value on one line, in YAML's flow style.
pub fn to_line(value: &Value) -> String {
    let key = |key: &String| {
        let is_plain = key.starts_with(char::is_alphabetic)
            && key
                .chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_');
        if is_plain {
            key.clone()
        } else {
            Value::from(key.as_str()).to_string()
        }
    };
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(to_line).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(entries) => {
            let entries = entries
                .iter()
                .map(|(name, value)| format!("{}: {}", key(name), to_line(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
