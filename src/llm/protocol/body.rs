//! Finishes a request's body with what the user's options add and the service's quirks take away.

use serde_json::{Value, json};

use crate::domain::Object;
use crate::llm::wire::WireRequest;

pub fn request_body(wire: &WireRequest) -> Value {
    let protocol = super::of(wire.api);
    let mut body = protocol.body(wire);

    for (name, value) in wire.model.options.iter().chain(wire.request.options) {
        let mut nested = protocol.value_of(name, value);
        for key in protocol.place_of(name).rsplit('.') {
            nested = json!({key: nested});
        }
        overlay(&mut body, nested);
    }

    if let Some(fields) = body.as_object_mut() {
        for field in wire.quirks.refused_fields() {
            fields.shift_remove(field);
        }
        if fields.get("stream") != Some(&Value::Bool(true)) {
            fields.shift_remove("stream_options");
        }
    }
    body
}

/// Lays `options` over `body`. Maps are merged, and null takes a field away.
fn overlay(body: &mut Value, options: Value) {
    let Value::Object(options) = options else {
        *body = options;
        return;
    };
    if !body.is_object() {
        *body = Object::new().into();
    }
    let Value::Object(fields) = body else { return };
    for (name, value) in options {
        match value {
            Value::Null => {
                fields.shift_remove(&name);
            }
            value => overlay(fields.entry(name).or_insert(Value::Null), value),
        }
    }
}
