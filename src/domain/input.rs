//! Turns what a caller gave into a tool's checked input.

use chrono::NaiveDate;
use serde_json::Value;

use super::parameter::takes_other_parameters;
use super::{
    Object, Parameter, Tool, ValueKind, argument, date, json, plain_text, schema, suggest,
};
use crate::error::{Error, FieldFault, Result};
use crate::{limits, text};

const MOST_UNKNOWN_NAMES: usize = 100;

/// Fills defaults, resolves dates against `today` and checks the result against the schema.
pub fn resolve(tool: &Tool, mut given: Object, today: NaiveDate) -> Result<Object> {
    check_size(&given)?;
    let parameters = tool.parameters();
    let mut input = Object::new();
    let mut faults = Vec::new();
    for parameter in &parameters {
        match resolve_parameter(parameter, given.shift_remove(&parameter.name), today) {
            Ok(Some(value)) => {
                input.insert(parameter.name.clone(), value);
            }
            Ok(None) => {}
            Err(fault) => faults.push(fault),
        }
    }

    if takes_other_parameters(tool.input_schema.as_ref()) {
        input.extend(given);
    } else {
        for name in given.keys().take(MOST_UNKNOWN_NAMES) {
            faults.push(unknown_parameter(tool, &parameters, name));
        }
    }

    // A value that was refused above is not in the input, so the schema would call it missing.
    let is_whole = faults.is_empty();
    for violation in violations(tool, &input)? {
        if is_whole || !violation.path.is_empty() {
            let fault = Error::invalid_input(violation.to_string());
            faults.push(fault.about(violation.path, violation.message));
        }
    }

    if faults.is_empty() {
        faults = argument::faults(tool, &parameters, &input);
    }
    if faults.is_empty() {
        Ok(input)
    } else {
        Err(join_faults(tool, &faults))
    }
}

/// The given value or else the default. `None` for an optional parameter that has neither.
fn resolve_parameter(
    parameter: &Parameter,
    given: Option<Value>,
    today: NaiveDate,
) -> Result<Option<Value>> {
    let name = &parameter.name;
    let value = match given {
        Some(value) if !value.is_null() || allows_null(parameter) => Some(value),
        _ => parameter.default().cloned(),
    };
    let Some(value) = value else {
        if !parameter.required {
            return Ok(None);
        }
        let placeholder = parameter.kind().to_string().to_uppercase();
        return Err(Error::invalid_input(format!("`{name}` is required"))
            .about(vec![name.clone()], "a value is required")
            .hint(format!("pass it as {} {placeholder}", parameter.flag())));
    };
    match normalize(parameter, value, today) {
        Ok(value) => Ok(Some(value)),
        Err(error) => {
            let message = error.message.clone();
            Err(error
                .within(format!("`{name}`"))
                .about(vec![name.clone()], message))
        }
    }
}

/// One error with the messages and fields of all the faults, and the hint of the first.
fn join_faults(tool: &Tool, faults: &[Error]) -> Error {
    let messages: Vec<&str> = faults.iter().map(|fault| fault.message.as_str()).collect();
    let mut error = Error::invalid_input(format!(
        "invalid input for {}: {}",
        tool.name,
        messages.join("; ")
    ));
    error.hint = faults.first().and_then(|first| first.hint.clone());
    for fault in faults {
        error.fields.push(match fault.fields.first() {
            Some(field) => field.clone(),
            None => FieldFault {
                path: Vec::new(),
                message: fault.message.clone(),
            },
        });
    }
    error
}

pub fn unknown_parameter(tool: &Tool, parameters: &[Parameter], name: &str) -> Error {
    let names: Vec<&str> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    let hint =
        suggest::did_you_mean(name, names.iter().copied()).unwrap_or_else(|| match names[..] {
            [] => format!("{} takes no parameters", tool.name),
            _ => format!("{} takes {}", tool.name, names.join(", ")),
        });
    Error::invalid_input(format!("`{name}` is not a parameter")).hint(hint)
}

/// Converts values that a person typed, in a step's `with` or a trigger's `scope`, to the types that the
/// schema asks for. One that does not convert is left for `resolve` to refuse.
pub fn convert_typed(tool: &Tool, values: &mut Object) {
    for parameter in tool.parameters() {
        if let Some(value) = values.get_mut(&parameter.name) {
            convert(&parameter.schema, value);
        }
    }
}

/// Like `convert_typed`, for a model's arguments, in which a list or a map may be quoted too, as it is in a flag.
pub fn convert_quoted(tool: &Tool, values: &mut Object) {
    for parameter in tool.parameters() {
        if matches!(parameter.kind(), ValueKind::List | ValueKind::Map)
            && let Some(Value::String(text)) = values.get(&parameter.name)
            && let Ok(value) = from_text(&parameter.schema, text)
        {
            values.insert(parameter.name, value);
        }
    }
    convert_typed(tool, values);
}

fn convert(schema: &Value, value: &mut Value) {
    match (ValueKind::of(schema), &mut *value) {
        (ValueKind::Text, Value::Number(_) | Value::Bool(_)) => *value = value.to_string().into(),
        (ValueKind::Integer | ValueKind::Number | ValueKind::Boolean, Value::String(text)) => {
            if let Ok(converted) = from_text(schema, text) {
                *value = converted;
            }
        }
        (ValueKind::List, Value::Array(items)) => {
            for item in items {
                convert(&schema["items"], item);
            }
        }
        (ValueKind::Map, Value::Object(entries)) => {
            for (key, entry) in entries {
                convert(&schema["properties"][key], entry);
            }
        }
        _ => {}
    }
}

/// Reads typed text as the type that `schema` asks for. For a list, that is JSON or one item.
pub fn from_text(schema: &Value, text: &str) -> Result<Value> {
    let refuse = |wanted: &str| Error::invalid_input(format!("`{text}` is not {wanted}"));
    let json = || json::parse(text, |_| refuse("JSON")).ok();
    match ValueKind::of(schema) {
        ValueKind::Text | ValueKind::Date => Ok(text.into()),
        ValueKind::Integer => {
            if let Ok(signed) = text.trim().parse::<i64>() {
                Ok(signed.into())
            } else if let Ok(unsigned) = text.trim().parse::<u64>() {
                Ok(unsigned.into())
            } else {
                Err(refuse("a whole number"))
            }
        }
        ValueKind::Number => {
            if let Some(number @ Value::Number(_)) = json() {
                return Ok(number);
            }
            // Rust also reads spellings that JSON does not, such as `.5` and `+1`.
            match text.trim().parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number.into()),
                _ => Err(refuse("a number")),
            }
        }
        ValueKind::Boolean => boolean(text)
            .map(Value::Bool)
            .ok_or_else(|| refuse("true or false")),
        ValueKind::List => match json().filter(Value::is_array) {
            Some(list) => Ok(list),
            None => Ok(Value::Array(vec![from_text(&schema["items"], text)?])),
        },
        ValueKind::Map => json()
            .filter(Value::is_object)
            .ok_or_else(|| refuse("a JSON object").hint("write it like '{\"key\": 1}'")),
        // Only a spelling that survives the round trip is taken as JSON: `1.10` and `007` stay text.
        ValueKind::Any => Ok(match json() {
            Some(value @ (Value::Array(_) | Value::Object(_))) => value,
            Some(value @ (Value::Number(_) | Value::Bool(_))) if plain_text(&value) == text => {
                value
            }
            _ => text.into(),
        }),
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn allows_null(parameter: &Parameter) -> bool {
    parameter.schema["type"]
        .as_array()
        .is_some_and(|types| types.iter().any(|name| name == "null"))
}

/// Resolves a date, and checks the type of a scope key, which may be in no schema.
fn normalize(parameter: &Parameter, value: Value, today: NaiveDate) -> Result<Value> {
    match (parameter.kind(), &value) {
        (ValueKind::Date, Value::String(text)) => Ok(date::parse(text, today)?.to_string().into()),
        (ValueKind::Text, Value::String(text)) if parameter.is_scope_key && text.is_empty() => {
            Err(Error::invalid_input("a scope key cannot be empty"))
        }
        (_, Value::String(_) | Value::Null) => Ok(value),
        (ValueKind::Date, other) => Err(Error::invalid_input(format!("{other} is not a date"))),
        (ValueKind::Text, other) if parameter.is_scope_key => {
            Err(Error::invalid_input(format!("{other} is not text")))
        }
        // JSON Schema takes 3.0 for an integer, but a shell's arithmetic does not.
        (ValueKind::Integer, Value::Number(number)) if number.is_f64() => {
            let whole = number
                .as_f64()
                .and_then(|number| number.to_string().parse::<i64>().ok());
            Ok(whole.map_or(value, Value::from))
        }
        _ => Ok(value),
    }
}

fn violations(tool: &Tool, input: &Object) -> Result<Vec<schema::Violation>> {
    let Some(schema) = &tool.input_schema else {
        return Ok(Vec::new());
    };
    // A scope key that the schema leaves out is not an "additional property".
    let is_described =
        |name: &String| !tool.scope_keys.contains(name) || schema["properties"].get(name).is_some();
    let is_required = |name: &String| {
        schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|n| n == name))
    };
    let described = input
        .iter()
        .filter(|(name, _)| is_described(name) || is_required(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    schema::violations(schema, &described)
        .map_err(|fault| Error::broken(format!("input_schema: {}", fault.message)))
}

/// `key=value` pairs on one line. An empty list of forwarded words is left out, since most runs of a task have one.
pub fn in_brief(input: &Object, width: usize) -> String {
    let mut pairs = Vec::new();
    for (key, value) in input {
        if key == Tool::FORWARDED_ARGS && value.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        pairs.push(format!("{key}={}", text::shorten(&plain_text(value), 40)));
    }
    text::shorten(&pairs.join(" "), width)
}

pub fn check_size(given: &Object) -> Result<()> {
    check_nesting(given)?;
    if serde_json::to_string(given).is_ok_and(|json| json.len() > limits::INPUT_BYTES) {
        let message = format!(
            "the input is larger than the limit of {}",
            limits::in_words(limits::INPUT_BYTES)
        );
        return Err(
            Error::invalid_input(message).hint("pass the path of a file instead of its content")
        );
    }
    Ok(())
}

pub fn check_nesting(given: &Object) -> Result<()> {
    if given
        .values()
        .any(|value| is_deeper_than(value, limits::NESTING - 1))
    {
        return Err(Error::invalid_input(format!(
            "the input is nested deeper than the limit of {} levels",
            limits::NESTING
        )));
    }
    Ok(())
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| is_deeper_than(item, levels - 1))
        }
        Value::Object(entries) => {
            levels == 0
                || entries
                    .values()
                    .any(|entry| is_deeper_than(entry, levels - 1))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::Code;

    impl Tool {
        /// A tool that does nothing, and has these properties in its input schema.
        pub fn taking(properties: Value) -> Self {
            let definition = json!({
                "name": "t", "display_name": "t", "description": "", "tags": [], "enabled": true, "mode": "steps",
                "steps": [], "scope_keys": [], "risk": "pure", "trust_level": "direct",
                "sandbox": {"read": [], "write": [], "network": false}, "secrets": [], "requires": [], "context": [],
                "input_schema": {"type": "object", "properties": properties},
            });
            serde_json::from_value(definition).unwrap()
        }
    }

    #[test]
    fn a_bad_value_is_refused_with_its_parameters_name() {
        let tool = Tool::taking(json!({
            "date": {"type": "string", "format": "date"},
            "count": {"type": "integer", "maximum": 9},
            "colour": {"enum": ["red", "green"]},
            "mail": {"type": "string", "format": "email"},
        }));
        let today = NaiveDate::from_ymd_opt(2026, 3, 25).unwrap();
        for (name, value, words) in [
            (
                "date",
                json!("2026-02-31"),
                "`date`: `2026-02-31` is not a day",
            ),
            ("date", json!(""), "`date`: the date is empty"),
            ("date", json!("03/04/2026"), "ambiguous"),
            (
                "count",
                json!(10),
                "`count`: 10 is greater than the maximum of 9",
            ),
            ("colour", json!("blue"), "`colour`"),
            ("mail", json!("nobody"), "`mail`"),
        ] {
            let given = Object::from_iter([(name.to_owned(), value)]);
            let error = resolve(&tool, given, today).unwrap_err();
            assert_eq!(error.code, Code::InvalidInput, "{error}");
            assert!(error.message.contains(words), "{words}: {error}");
        }
    }

    #[test]
    fn a_brief_leaves_out_only_an_empty_list_of_forwarded_words() {
        let brief = |input: Value| in_brief(input.as_object().unwrap(), 80);
        assert_eq!(brief(json!({"args": []})), "");
        assert_eq!(brief(json!({"args": ["a"]})), r#"args=["a"]"#);
        assert_eq!(brief(json!({"tags": [], "args": ""})), "tags=[] args=");
    }
}
