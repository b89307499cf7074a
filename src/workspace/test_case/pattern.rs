//! Whether a value is what a test has written.

use serde_json::Value;

use crate::domain::{Object, plain_text};

/// Whether `got` is the wanted value, or passes a `{contains: …}`, `{lacks: …}` or `{matches: …}` in its place.
pub fn fits(wanted: &Value, got: &Value) -> bool {
    match (wanted, got) {
        _ if wanted == got => true,
        (Value::Object(tests), _) if is_test(tests) && passes(tests, got) => true,
        (Value::Object(wanted), Value::Object(got)) => {
            wanted.len() == got.len()
                && wanted.keys().all(|key| got.contains_key(key))
                && has(wanted, got)
        }
        (Value::Array(wanted), Value::Array(got)) => {
            wanted.len() == got.len()
                && wanted
                    .iter()
                    .zip(got)
                    .all(|(wanted, got)| fits(wanted, got))
        }
        (Value::Number(wanted), Value::Number(got)) => {
            (wanted.is_f64() || got.is_f64()) && wanted.as_f64() == got.as_f64()
        }
        // A number that JSON would spell differently, such as 1.10, was kept as text.
        (Value::String(text), Value::Number(got)) => {
            text.parse::<f64>().ok() == got.as_f64() && *text != got.to_string()
        }
        (Value::String(_) | Value::Number(_) | Value::Bool(_), Value::String(got)) => {
            without_newline(&plain_text(wanted)) == without_newline(got)
        }
        _ => false,
    }
}

/// Whether each of the wanted keys fits. A key that is absent counts as null.
pub fn has(wanted: &Object, got: &Object) -> bool {
    wanted
        .iter()
        .all(|(key, wanted)| fits(wanted, got.get(key).unwrap_or(&Value::Null)))
}

/// Whether `part` is in `got`: as a part of a text, an item of a list, or some of a map's keys. A list stands for
/// several of these.
pub fn contains(part: &Value, got: &Value) -> bool {
    match (part, got) {
        (Value::Array(parts), _) => parts.iter().all(|part| contains(part, got)),
        (Value::Object(part), Value::Object(got)) => has(part, got),
        (Value::Object(_), Value::Array(items)) => items
            .iter()
            .any(|item| fits(part, item) || contains(part, item)),
        (_, Value::Array(items)) => items.iter().any(|item| fits(part, item)),
        (Value::Object(_), _) | (_, Value::Null) => false,
        _ => plain_text(got).contains(&plain_text(part)),
    }
}

pub fn is_test(map: &Object) -> bool {
    !map.is_empty()
        && map
            .keys()
            .all(|key| matches!(key.as_str(), "contains" | "lacks" | "matches"))
}

fn passes(tests: &Object, got: &Value) -> bool {
    tests
        .iter()
        .all(|(test, operand)| match (test.as_str(), operand) {
            ("contains", _) => contains(operand, got),
            ("lacks", Value::Array(parts)) => !parts.iter().any(|part| contains(part, got)),
            ("lacks", _) => !contains(operand, got),
            _ => regex::Regex::new(&plain_text(operand)).is_ok_and(|regex| {
                !got.is_null() && regex.is_match(without_newline(&plain_text(got)))
            }),
        })
}

fn without_newline(text: &str) -> &str {
    text.strip_suffix('\n').unwrap_or(text)
}

/// A text that is the same for a literal and every value that fits it. A value with a test in it, such as
/// `contains`, has none.
pub fn lookup_key(value: &Value) -> Option<String> {
    let mut parts = Vec::new();
    match value {
        Value::Object(map) if is_test(map) => return None,
        Value::Object(map) => {
            for (name, field) in map {
                parts.push(format!("{name}:{}", lookup_key(field)?));
            }
            parts.sort();
        }
        Value::Array(items) => {
            for item in items {
                parts.push(lookup_key(item)?);
            }
        }
        scalar => {
            let text = plain_text(scalar);
            let text = without_newline(&text);
            match text.parse::<f64>() {
                // Adding zero turns -0 into 0.
                Ok(number) => parts.push((number + 0.0).to_string()),
                Err(_) => parts.push(text.to_owned()),
            }
        }
    }
    Some(parts.join(","))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_fit_as_yaml_writes_them() {
        for (wanted, got, expected) in [
            (json!("a"), json!("a\n"), true),
            (json!("a"), json!("a\n\n"), false),
            (json!(3), json!("3\n"), true),
            (json!("3"), json!(3), false),
            (json!("1.10"), json!(1.1), true),
            (json!(1), json!(1.0), true),
            (json!(""), json!(null), false),
            (json!({"a": 1}), json!({"a": 1, "b": 2}), false),
            (json!({"a": null}), json!({"b": null}), false),
            (json!([1]), json!([1, 2]), false),
            (
                json!({"a": [1], "b": 0}),
                json!({"b": -0.0, "a": ["1"]}),
                true,
            ),
            (json!({"contains": {"a": 1}}), json!({"a": 1, "b": 2}), true),
            (
                json!({"contains": {"a": 1}}),
                json!([{"a": 2}, {"a": 1, "b": 2}]),
                true,
            ),
            (
                json!({"contains": ["a", "c"], "lacks": "d"}),
                json!("abc"),
                true,
            ),
            (json!({"lacks": ["d", "c"]}), json!("abc"), false),
            (json!({"contains": "null"}), json!(null), false),
            (json!({"contains": "x"}), json!({"contains": "x"}), true),
            (json!([{"matches": "^a+$"}]), json!(["aa\n"]), true),
            (json!({"matches": "^a+$"}), json!("ab"), false),
        ] {
            assert_eq!(fits(&wanted, &got), expected, "{wanted} {got}");
            if expected && let Some(key) = lookup_key(&wanted) {
                assert_eq!(lookup_key(&got), Some(key), "{wanted} {got}");
            }
        }
    }
}
