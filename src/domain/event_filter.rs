//! Which events a trigger hears: by their name, its `event_filter` and its `unless`.

use serde_json::Value;

use super::{Cause, Event, Object, Trigger};

impl Trigger {
    /// Whether the trigger hears this event, leaving aside which files it watches.
    pub fn wants(&self, event: &Event) -> bool {
        let Cause::Event {
            event: name,
            event_filter,
            ..
        } = &self.cause
        else {
            return false;
        };
        // Otherwise every alert on `run.failed` that fails would call itself, and every logger on `run.completed`.
        let is_own_run = (event.name.starts_with("run.") || event.name.starts_with("trigger."))
            && event
                .payload
                .get("trigger_name")
                .is_some_and(|cause| cause == self.name.as_str());
        name.as_ref().is_none_or(|name| *name == event.name)
            && !is_own_run
            && passes(event_filter, event)
            && (self.unless.is_empty() || !passes(&self.unless, event))
    }
}

/// Whether every key of the filter matches. A key that the event lacks never does.
fn passes(filter: &Object, event: &Event) -> bool {
    filter.iter().all(|(key, wanted)| {
        let header = key
            .strip_prefix("headers.")
            .and_then(|name| event.headers.get(&name.to_lowercase()));
        match header {
            Some(found) => overlaps(wanted, found),
            None => is_in_map(&event.payload, key, wanted),
        }
    })
}

/// Whether `map` has a wanted value at `key`. `a.b` is tried as one key, else `b` inside `a`.
fn is_in_map(map: &Object, key: &str, wanted: &Value) -> bool {
    match (map.get(key), key.split_once('.')) {
        (Some(found), _) => overlaps(wanted, found),
        (None, Some((outer, inner))) => map
            .get(outer)
            .is_some_and(|value| is_inside(value, inner, wanted)),
        (None, None) => false,
    }
}

/// Like `is_in_map`, for any value. In a list, a number picks one item, and any other key looks in them all.
fn is_inside(value: &Value, key: &str, wanted: &Value) -> bool {
    let items = match value {
        Value::Object(map) => return is_in_map(map, key, wanted),
        Value::Array(items) => items,
        _ => return false,
    };
    let (first, rest) = match key.split_once('.') {
        Some((first, rest)) => (first, Some(rest)),
        None => (key, None),
    };
    let Ok(index) = first.parse::<usize>() else {
        return items.iter().any(|item| is_inside(item, key, wanted));
    };
    let Some(item) = items.get(index) else {
        return false;
    };
    match rest {
        Some(rest) => is_inside(item, rest, wanted),
        None => overlaps(wanted, item),
    }
}

/// Whether two values are equal, where a list on either side stands for any of its items.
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
        let payload =
            json!({"kind": "voice", "tags": ["a", "b"], "count": "3", "repo": {"name": "x"}});
        let event = Event::new(
            "any",
            payload.as_object().unwrap().clone(),
            Default::default(),
            Default::default(),
        );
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
                passes(filter.as_object().unwrap(), &event),
                expected,
                "{filter}"
            );
        }
    }

    #[test]
    fn a_key_reaches_into_every_item_of_a_list_unless_a_number_picks_one() {
        let payload = json!({"changes": [{"branch": "dev"}, {"branch": "main"}]});
        for (key, wanted, expected) in [
            ("changes.branch", "main", true),
            ("changes.0.branch", "main", false),
            ("changes.1.branch", "main", true),
        ] {
            assert_eq!(
                is_in_map(payload.as_object().unwrap(), key, &json!(wanted)),
                expected,
                "{key}"
            );
        }
    }
}
