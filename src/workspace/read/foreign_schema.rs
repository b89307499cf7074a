//! Makes a schema that someone else wrote pass our lint, without changing which values it accepts.

use chrono::NaiveDate;
use serde_json::Value;

use super::schema::{NAMED, NESTED, keywords};
use crate::domain::schema::{is_known_format, violations};
use crate::domain::{ValueKind, date};

/// Returns the schema with each keyword, format or default that means nothing here renamed to start with `x-`.
pub fn adopt_schema(schema: &Value) -> Value {
    let keyword = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        // Draft 4 has a flag beside the bound, where later drafts have the bound itself.
        ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(is_exclusive)) => {
            match schema.get(key.trim_start_matches("exclusive").to_lowercase()) {
                Some(bound) if *is_exclusive => (key.clone(), bound.clone()),
                _ => (format!("x-{key}"), value.clone()),
            }
        }
        (key, _) if NESTED.contains(&key) => (key.to_owned(), adopt_schema(value)),
        (key, Value::Object(named)) if NAMED.contains(&key) => (
            key.to_owned(),
            named
                .iter()
                .map(|(name, schema)| (name.clone(), adopt_schema(schema)))
                .collect(),
        ),
        (key, _) if is_understood(key, value, schema) => (key.to_owned(), value.clone()),
        (key, _) => (format!("x-{key}"), value.clone()),
    };
    match schema {
        Value::Object(entries) => entries.iter().map(keyword).collect(),
        Value::Array(schemas) => schemas.iter().map(adopt_schema).collect(),
        other => other.clone(),
    }
}

fn is_understood(key: &str, value: &Value, schema: &Value) -> bool {
    match (key, value.as_str()) {
        ("$schema", Some(draft)) if draft.contains("draft-04") => false,
        ("format", format) => format.is_some_and(is_known_format),
        ("default", Some(day)) if ValueKind::of(schema) == ValueKind::Date => {
            date::parse(day, NaiveDate::default()).is_ok()
        }
        ("default", _) => violations(schema, value).unwrap_or_default().is_empty(),
        _ => key.starts_with("x-") || keywords().any(|keyword| keyword == key),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn draft_4s_exclusive_bounds_keep_their_meaning() {
        let schema = adopt_schema(&json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false,
        }));
        let fits =
            [0, 1, 9, 10].map(|number| violations(&schema, &json!(number)).unwrap().is_empty());
        assert_eq!(fits, [false, true, true, false]);
    }
}
