//! Keeps one long output, or a thousand calls that went well, from crowding out the rest of an answer.

use serde_json::Value;

use crate::domain::{Object, Status, Word};
use crate::{limits, pipeline};

pub fn shortened(mut value: Value) -> Value {
    shorten(&mut value);
    value
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) => *text = pipeline::cut(text, limits::OPS_TEXT_BYTES),
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(fields) => {
            let mut counts = Object::new();
            for (name, field) in fields.iter_mut() {
                match (name.as_str(), &mut *field) {
                    // A job's own data is whole, or else cut as one text.
                    ("output" | "scope", Value::Array(_) | Value::Object(_)) => {
                        let text = field.to_string();
                        if text.len() <= limits::OPS_TEXT_BYTES {
                            continue;
                        }
                        *field = text.into();
                    }
                    ("children" | "steps" | "run_ids", Value::Array(calls))
                        if calls.len() > limits::OPS_CALLS =>
                    {
                        let all = calls.len();
                        keep_telling_calls(calls);
                        counts.insert(format!("{name}_left_out"), (all - calls.len()).into());
                    }
                    _ => {}
                }
                shorten(field);
            }
            fields.extend(counts);
        }
        _ => {}
    }
}

/// Keeps the calls that did not complete, with the failures first.
fn keep_telling_calls(calls: &mut Vec<Value>) {
    calls.retain(|call| status_of(call) != Some(Status::Completed));
    calls.sort_by_key(|call| !status_of(call).is_some_and(Status::is_failure));
    calls.truncate(limits::OPS_CALLS);
}

/// A call's status. A step of a comparison has one for each side, of which the later counts.
fn status_of(call: &Value) -> Option<Status> {
    let side = call.get("after").unwrap_or(call);
    Status::parse(side["status"].as_str()?).ok()
}
