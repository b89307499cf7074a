//! Reads a JSON Schema. The standard ignores a mistyped keyword; here that is a problem.

use chrono::NaiveDate;
use serde_json::Value;

use super::field::Field;
use crate::domain::schema;
use crate::domain::{Severity, ValueKind, date, declared_parameters, input, suggest};
use crate::error::Error;
use crate::yaml::Node;

/// Keywords that hold a schema, or a list of them.
pub const NESTED: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];
/// Keywords that hold a map of schemas.
pub const NAMED: &[&str] = &[
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
];
const TEXT: &[&str] = &[
    "title",
    "description",
    "pattern",
    "format",
    "$comment",
    "required",
];
const FLAGS: &[&str] = &[
    "uniqueItems",
    "deprecated",
    "readOnly",
    "writeOnly",
    "nullable",
];
const INSTANCES: &[&str] = &["default", "const", "enum", "examples"];
const OTHER: &[&str] = &[
    "type",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "dependencies",
    "contentEncoding",
    "contentMediaType",
    "$schema",
    "$id",
    "$ref",
    "$anchor",
    "$dynamicRef",
    "$dynamicAnchor",
    "$vocabulary",
    "discriminator",
];
const TYPES: &[&str] = &[
    "string", "integer", "number", "boolean", "array", "object", "null",
];

pub fn read(field: &Field) -> Option<Value> {
    if !field.is_map() {
        return None;
    }
    let value = convert(field);
    if let Some(violation) = schema::fault(&value) {
        let culprit = violation.path.iter().fold(field.clone(), |field, part| {
            let item = part
                .parse()
                .ok()
                .and_then(|index: usize| field.items().into_iter().nth(index));
            field.get(part).or(item).unwrap_or(field)
        });
        culprit.fail(explain(&culprit, violation.message));
    }
    Some(value)
}

pub fn read_input(field: &Field) -> Option<Value> {
    let value = read(field)?;
    if value["type"] != "object"
        && let Some(kind) = field.get("type")
    {
        kind.fail(
            Error::broken("the input is always an object")
                .hint("write `type: object` and list parameters under `properties`"),
        );
    }
    Some(value)
}

/// Checks each default against its own schema. `declarations` is the map from each parameter's name to its schema.
pub fn check_defaults(declarations: &Field, input_schema: &Value, scope_keys: &[String]) {
    for parameter in declared_parameters(Some(input_schema), scope_keys) {
        let written = declarations
            .get(&parameter.name)
            .and_then(|own| own.get("default"));
        let (Some(written), Some(default)) = (written, parameter.default()) else {
            continue;
        };
        let any_day = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap_or_default();
        if let (ValueKind::Date, Some(text)) = (parameter.kind(), default.as_str()) {
            written.report(date::parse(text, any_day));
        } else if let Some(violation) = schema::violations(&parameter.schema, default)
            .unwrap_or_default()
            .pop()
        {
            written.fail(
                Error::broken(violation.message)
                    .hint("make the default fit the property's own schema"),
            );
        }
    }
}

fn explain(culprit: &Field, message: String) -> Error {
    match (culprit.place.field(), culprit.node.text()) {
        (Some("type"), Some(name)) => {
            let meant = TYPES
                .iter()
                .find(|known| known.starts_with(&name.to_lowercase()))
                .copied();
            let hint = meant
                .or_else(|| suggest::closest(name, TYPES.iter().copied()))
                .map(|meant| format!("did you mean `{meant}`?"));
            Error::broken(format!("`{name}` is not a JSON Schema type"))
                .hint(hint.unwrap_or(format!("the types are {}", TYPES.join(", "))))
        }
        (Some("required"), Some(_)) => {
            Error::broken(message).hint("list the names beside `properties`, as `required: [name]`")
        }
        _ => Error::broken(message).hint("this is JSON Schema: see json-schema.org"),
    }
}

/// Converts a schema to JSON, reading each scalar as the type that its place calls for: `default: 1.10` stays text in
/// a string.
fn convert(field: &Field) -> Value {
    match field.node {
        Node::List(_) => return field.items().iter().map(convert).collect(),
        Node::Text(text) => {
            return input::boolean(text).map_or_else(|| field.node.to_json(), Value::Bool);
        }
        Node::Map(_) => {}
        _ => return field.node.to_json(),
    }
    let declared = field.node.get("type").and_then(Node::text);
    let keyword = |(key, entry): (&str, Field)| {
        let value = match key {
            _ if NESTED.contains(&key) => convert(&entry),
            _ if NAMED.contains(&key) && matches!(entry.node, Node::Map(_)) => {
                let named = |(name, schema): (&str, Field)| match schema.node {
                    Node::Null => (name.to_owned(), serde_json::json!({})),
                    _ => (name.to_owned(), convert(&schema)),
                };
                entry.entries().into_iter().map(named).collect()
            }
            _ if FLAGS.contains(&key) => scalars_as("boolean", entry.node),
            _ if TEXT.contains(&key) => scalars_as("string", entry.node),
            _ if INSTANCES.contains(&key) => {
                let of_items = field
                    .node
                    .get("items")
                    .and_then(|items| items.get("type")?.text());
                scalars_as(of_items.or(declared).unwrap_or_default(), entry.node)
            }
            "type" => names_of_types(entry.node),
            _ => entry.node.to_json(),
        };
        lint(key, &entry);
        (key.to_owned(), value)
    };
    field.entries().into_iter().map(keyword).collect()
}

fn scalars_as(kind: &str, node: &Node) -> Value {
    match (kind, node) {
        (_, Node::List(items)) => items.iter().map(|item| scalars_as(kind, item)).collect(),
        ("string", Node::Typed(_, text)) => text.as_str().into(),
        ("boolean", Node::Text(text)) => {
            input::boolean(text).map_or_else(|| node.to_json(), Value::Bool)
        }
        _ => node.to_json(),
    }
}

/// An unquoted `null` in `type` is the type's name.
fn names_of_types(node: &Node) -> Value {
    match node {
        Node::Null => "null".into(),
        Node::List(items) => items.iter().map(names_of_types).collect(),
        other => other.to_json(),
    }
}

fn lint_format(entry: &Field) {
    if let Some(format) = entry.node.text()
        && !schema::is_known_format(format)
    {
        let common = [
            "date",
            "date-time",
            "time",
            "email",
            "uri",
            "uuid",
            "hostname",
            "regex",
        ];
        let message = format!("`{format}` is not a known format, so it is not checked");
        entry.warn(Error::broken(message).maybe_hint(suggest::did_you_mean(format, common)));
    }
}

pub fn keywords() -> impl Iterator<Item = &'static str> + Clone {
    [NESTED, NAMED, TEXT, FLAGS, INSTANCES, OTHER]
        .into_iter()
        .flatten()
        .copied()
}

fn lint(key: &str, entry: &Field) {
    if key == "format" {
        lint_format(entry);
    } else if !key.starts_with("x-") && !keywords().any(|keyword| keyword == key) {
        let meant = suggest::did_you_mean(key, keywords());
        let looks_like_property = entry.node.get("type").is_some();
        let severity = if meant.is_some() || looks_like_property {
            Severity::Error
        } else {
            Severity::Warning
        };
        let hint = match meant {
            _ if looks_like_property => {
                format!("if `{key}` is a parameter, put it under `properties`")
            }
            Some(meant) => meant,
            None => "remove it, or start it with `x-`".into(),
        };
        entry.note(
            entry.place.at_key(),
            severity,
            Error::broken(format!("unknown JSON Schema keyword `{key}`")).hint(hint),
        );
    }
}
