//! A tool's input schema: as written, or from the short form `params`, and with what `forward_args` adds.

use serde_json::{Value, json};

use super::field::Field;
use super::schema;
use crate::domain::{Mode, Object, Tool, ValueKind, declared_parameters};
use crate::error::Error;
use crate::yaml::Node;

/// The map whose keys are the tool's parameters.
pub fn declarations<'a>(tool: &Field<'a>, mode: Option<Mode>) -> Option<Field<'a>> {
    match tool.get("input_schema") {
        Some(schema) => schema.get("properties"),
        None => short_form(tool, mode),
    }
}

/// The field `params`, except in mode http, where that is the request's query.
fn short_form<'a>(tool: &Field<'a>, mode: Option<Mode>) -> Option<Field<'a>> {
    if mode == Some(Mode::Http) {
        return None;
    }
    tool.get("params")
}

pub fn read_input_schema(tool: &Field, mode: Option<Mode>, scope_keys: &[String]) -> Option<Value> {
    let schema = match (tool.get("input_schema"), short_form(tool, mode)) {
        (Some(written), None) => schema::read_input(&written)?,
        (Some(written), Some(params)) => {
            let error = Error::broken("a tool has `params` or `input_schema`, not both");
            params.reject(error.hint("remove one of the two"));
            schema::read_input(&written)?
        }
        (None, Some(params)) => expand(&params),
        (None, None) => return None,
    };
    if let Some(declarations) = declarations(tool, mode) {
        schema::check_defaults(&declarations, &schema, scope_keys);
    }
    Some(schema)
}

fn expand(params: &Field) -> Value {
    let mut properties = Object::new();
    let mut required = Vec::new();
    for (name, field) in params.entries() {
        let property = match field.node {
            Node::Map(_) => schema::read(&field).unwrap_or_default(),
            Node::Null => json!({"type": "string"}),
            value => with_default(value),
        };
        if property.get("default").is_none() {
            required.push(name);
        }
        properties.insert(name.to_owned(), property);
    }
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

/// The schema of a parameter that is declared by its default. A number that JSON would spell differently, such as
/// `1.10`, is text.
fn with_default(value: &Node) -> Value {
    let default = value.to_json_as_typed();
    let Node::List(items) = value else {
        return json!({"type": type_of(&default), "default": default});
    };
    let mut types: Vec<&str> = items
        .iter()
        .map(|item| type_of(&item.to_json_as_typed()))
        .collect();
    types.sort_unstable();
    types.dedup();
    let of_items = match types[..] {
        [] => json!({"type": "string"}),
        [only] => json!({"type": only}),
        _ => json!({}),
    };
    json!({"type": "array", "items": of_items, "default": default})
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Declares the list that takes the words, unless the tool describes it itself.
pub fn with_forwarded_args(tool: &Field, schema: Option<Value>) -> Value {
    if let Some(positional) = tool.get("positional") {
        let error = Error::broken("`forward_args` leaves no word for `positional`");
        positional.reject(error.hint("remove one of the two"));
    }
    let name = Tool::FORWARDED_ARGS;
    let declared = declared_parameters(schema.as_ref(), &[]);
    let mut schema = schema.unwrap_or_else(|| json!({"type": "object"}));
    match declared.iter().find(|parameter| parameter.name == name) {
        Some(own) if own.kind() == ValueKind::List => {}
        Some(_) => {
            let error = Error::broken(format!("the parameter `{name}` must be a list"));
            let field = tool.get("forward_args").unwrap_or(tool.clone());
            field.fail(error.hint("give it `type: array`, or rename it"));
        }
        None => {
            if !schema["properties"].is_object() {
                schema["properties"] = json!({});
            }
            schema["properties"][name] = json!({
                "type": "array",
                "items": {"type": "string"},
                "default": [],
                "description": "Words for the command, each one argument.",
            });
        }
    }
    schema
}
