//! The errors for an output that is too large, or that fails its schema.

use serde_json::Value;

use crate::domain::schema;
use crate::error::Error;
use crate::limits;

pub fn too_large() -> Error {
    let limit = limits::in_words(limits::VALUE_BYTES);
    let hint = "write it to a file and pass on the path; \
        a command's text streams at any size when it is run by hand without --json";
    Error::failed(format!(
        "the output is larger than the limit of {limit} for a value"
    ))
    .hint(hint)
}

/// How a value fails an output schema, if it does.
pub fn schema_fault(schema: &Value, output: &Value) -> Option<Error> {
    let violations = schema::violations(schema, output).unwrap_or_else(|broken| vec![broken]);
    let reasons: Vec<String> = violations.iter().map(ToString::to_string).collect();
    if reasons.is_empty() {
        return None;
    }
    Some(Error::failed(format!(
        "the output does not match output_schema: {}",
        reasons.join("; ")
    )))
}
