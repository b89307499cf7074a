//! JSON Schema checks. The jsonschema builder is generic and slow to compile, so it is called only here.

mod metered;
mod plain;

use std::collections::HashSet;

use jsonschema::Validator;
use serde_json::Value;

use crate::{limits, text};
use metered::{Metered, View};

const MOST_REPORTED: usize = 10;

/// Where a value or a schema is wrong.
#[derive(Debug)]
pub struct Violation {
    /// The keys and indexes that lead to the wrong part.
    pub path: Vec<String>,
    pub message: String,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.message)
        } else {
            write!(f, "`{}`: {}", self.path.join("."), self.message)
        }
    }
}

/// The outline of a value that the schema would take, for a person to fill in.
pub fn example(schema: &Value) -> Value {
    let written = ["const", "default"]
        .iter()
        .find_map(|key| schema.get(key))
        .or(schema["enum"].get(0));
    match (written, schema["type"].as_str()) {
        (Some(value), _) => value.clone(),
        (_, Some("array")) => Value::Array(Vec::new()),
        (_, Some("integer" | "number")) => 0.into(),
        (_, Some("boolean")) => false.into(),
        (_, Some("object")) => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            required
                .map(|name| (name, example(&schema["properties"][name])))
                .collect()
        }
        _ => "".into(),
    }
}

fn compile(schema: &Value) -> Result<Validator<Metered>, Violation> {
    let mut targets = HashSet::new();
    note_references(schema, &mut targets);
    if targets.len() > limits::SCHEMA_REFERENCES {
        let message = format!(
            "it refers to more than the limit of {} schemas",
            limits::SCHEMA_REFERENCES
        );
        return Err(Violation {
            path: Vec::new(),
            message,
        });
    }
    let options = jsonschema::options_for::<Metered>()
        .offline()
        .should_validate_formats(true);
    options.build(schema).map_err(|error| violation(&error))
}

fn note_references<'a>(schema: &'a Value, targets: &mut HashSet<&'a str>) {
    match schema {
        Value::Array(items) => {
            for item in items {
                note_references(item, targets);
            }
        }
        Value::Object(keywords) => {
            targets.extend(
                ["$ref", "$dynamicRef"]
                    .iter()
                    .filter_map(|name| keywords.get(*name)?.as_str()),
            );
            for rule in keywords.values() {
                note_references(rule, targets);
            }
        }
        _ => {}
    }
}

/// What is wrong with a schema itself, if anything.
pub fn fault(schema: &Value) -> Option<Violation> {
    compile(schema).err()
}

/// How a value fails a schema. It is an error when the schema is at fault.
pub fn violations(schema: &Value, value: &Value) -> Result<Vec<Violation>, Violation> {
    if plain::surely_fits(schema, value) {
        return Ok(Vec::new());
    }
    let validator = compile(schema)?;
    if validator.is_valid(View(value)) {
        return Ok(Vec::new());
    }
    let errors = metered::first_errors(&validator, value);
    if errors.is_empty() {
        let message = "the value fails the schema in too many ways to list".to_owned();
        return Ok(vec![Violation {
            path: Vec::new(),
            message,
        }]);
    }
    Ok(errors.iter().take(MOST_REPORTED).map(violation).collect())
}

pub fn is_known_format(name: &str) -> bool {
    jsonschema::options().is_known_format(jsonschema::Draft::Draft202012, name)
}

fn violation(error: &jsonschema::ValidationError) -> Violation {
    let pointer = error.instance_path().to_string();
    let path = pointer
        .split('/')
        .skip(1)
        .map(|part| part.replace("~1", "/").replace("~0", "~"))
        .collect();
    // A long value is described rather than cut, which could leave half of a secret unmasked.
    let shown = error.instance().to_string();
    let message = if shown.len() <= 120 {
        error.to_string()
    } else {
        error.masked_with("the value").to_string()
    };
    Violation {
        path,
        message: text::shorten(&message, 2000),
    }
}
