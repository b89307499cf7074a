//! Reads the object that `--input` or `--payload` names.

use std::path::Path;

use serde_json::Value;

use crate::domain::{Object, json};
use crate::error::{Error, Result};
use crate::yaml::Document;
use crate::{limits, text};

#[derive(Default)]
pub struct InputObject {
    pub values: Object,
    /// YAML is loosely typed, so its values may still be converted to the types of the parameters.
    pub is_yaml: bool,
}

/// Reads a JSON or YAML object from a file, from standard input for `-`, or from the argument itself if that is in
/// braces. Without a source, the object is empty.
pub fn read_object(source: Option<&Path>) -> Result<InputObject> {
    let Some(source) = source else {
        return Ok(InputObject::default());
    };
    let (name, read) = match source.to_str() {
        Some("-") => (
            "standard input".into(),
            text::read_from(std::io::stdin(), limits::INPUT_BYTES),
        ),
        Some(text) if text.trim_start().starts_with('{') && !source.exists() => {
            ("the input".into(), Ok(text.into()))
        }
        _ => (
            source.display().to_string(),
            text::read_argument(source, limits::INPUT_BYTES),
        ),
    };
    let text = read.map_err(|error| error.within(&name))?;

    let refuse = |why: String| {
        Error::invalid_input(why)
            .hint("it must hold one object, such as {\"date\": \"2026-03-25\"}")
    };
    let as_yaml = || {
        Document::whole(&name, &text)
            .parse_strictly()
            .map(|node| (node.to_json_as_typed(), true))
    };
    let as_json = || {
        json::ValueBudget::default()
            .parse(text.as_bytes())
            .map_err(|error| refuse(error.message))
    };
    let after_bracket = text.trim_start().strip_prefix(['{', '[']);
    let json = if after_bracket.is_some() {
        Some(as_json()?)
    } else {
        None
    };
    let (value, is_yaml) = match json {
        Some(Ok(value)) => (value, false),
        // YAML would take a slip in JSON, such as `tru`, for text.
        Some(Err(cause)) if name.ends_with(".json") => {
            return Err(refuse(format!("{name} is not valid JSON: {cause}")));
        }
        Some(Err(cause))
            if after_bracket
                .is_some_and(|after_bracket| after_bracket.trim_start().starts_with('"')) =>
        {
            as_yaml().map_err(|_| refuse(format!("{name} is not valid JSON: {cause}")))?
        }
        _ => as_yaml().map_err(|problem| refuse(problem.to_string()))?,
    };
    match value {
        Value::Object(values) => Ok(InputObject { values, is_yaml }),
        _ => Err(refuse(format!("{name} does not hold an object"))),
    }
}
