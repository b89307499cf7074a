//! JSON Schema checks. The jsonschema builder is generic and slow to compile, so it is called only here.

mod plain;

use jsonschema::Validator;
use serde_json::Value;

use crate::text;

const MOST_REPORTED: usize = 10;

/// Where a value or a schema is wrong.
#[derive(Debug)]
pub struct Violation {
    /// The keys and indexes that lead to it.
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

fn compile(schema: &Value) -> Result<Validator, Violation> {
    let options = jsonschema::options().offline().should_validate_formats(true);
    options.build(schema).map_err(|error| violation(&error))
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
    Ok(compile(schema)?.iter_errors(value).take(MOST_REPORTED).map(|error| violation(&error)).collect())
}

pub fn is_known_format(name: &str) -> bool {
    jsonschema::options().is_known_format(jsonschema::Draft::Draft202012, name)
}

fn violation(error: &jsonschema::ValidationError) -> Violation {
    let pointer = error.instance_path().to_string();
    let path = pointer.split('/').skip(1).map(|part| part.replace("~1", "/").replace("~0", "~")).collect();
    // A long value is described rather than cut, which could leave half of a secret unmasked.
    let shown = error.instance().to_string();
    let message =
        if shown.len() <= 120 { error.to_string() } else { error.masked_with("the value").to_string() };
    Violation { path, message: text::shorten(&message, 2000) }
}
