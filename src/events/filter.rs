//! Whether a payload passes a trigger's `event_filter`.

use serde_json::Value;

use crate::domain::Object;

/// Every key must match. A key that the payload lacks never does.
pub fn passes(filter: &Object, payload: &Object) -> bool {
    filter.iter().all(|(key, wanted)| find(payload, key).is_some_and(|found| overlaps(wanted, found)))
}

/// `a.b` is the key itself, else `b` inside `a`.
fn find<'a>(payload: &'a Object, key: &str) -> Option<&'a Value> {
    payload.get(key).or_else(|| {
        let (outer, inner) = key.split_once('.')?;
        find(payload.get(outer)?.as_object()?, inner)
    })
}

fn overlaps(wanted: &Value, found: &Value) -> bool {
    match (wanted, found) {
        (Value::Array(choices), _) => choices.iter().any(|choice| overlaps(choice, found)),
        (_, Value::Array(items)) => items.iter().any(|item| overlaps(wanted, item)),
        (Value::Number(wanted), Value::Number(found)) if wanted.is_f64() || found.is_f64() => {
            wanted.as_f64() == found.as_f64()
        }
        // `emit --count 3` has no schema to say that 3 is a number.
        (Value::String(text), other @ (Value::Number(_) | Value::Bool(_)))
        | (other @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            text.parse::<Value>().is_ok_and(|parsed| parsed == *other)
        }
        _ => wanted == found,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_anded_and_lists_match_on_any_overlap() {
        let payload = json!({"kind": "voice", "tags": ["a", "b"], "count": "3", "repo": {"name": "x"}});
        for (filter, expected) in [
            (json!({}), true),
            (json!({"kind": "voice", "tags": "b"}), true),
            (json!({"kind": ["text", "voice"], "tags": ["b", "c"]}), true),
            (json!({"count": 3, "repo.name": "x"}), true),
            (json!({"kind": "voice", "tags": ["c"]}), false),
            (json!({"kind": []}), false),
            (json!({"absent": null}), false),
            (json!({"repo": {}}), false),
        ] {
            assert_eq!(
                passes(filter.as_object().unwrap(), payload.as_object().unwrap()),
                expected,
                "{filter}"
            );
        }
    }
}
