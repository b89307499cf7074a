//! Digests of definitions, which are stored and compared across releases.
//!
//! A digest covers only the fields that are set, in the order of their names, so a new field changes no digest.

use serde_json::{Value, json};

use super::{Name, Object, Tool};
use crate::text;

/// The fields that hold parts of a definition. Any other field holds the author's own data, in which a `null` counts.
const PARTS: [&str; 9] = [
    "context",
    "deps",
    "finally",
    "lock",
    "preconditions",
    "retry",
    "sandbox",
    "save_answer",
    "steps",
];

/// The fields for which an empty value is not the same as none, such as `needs: []`.
const SET_WHEN_EMPTY: [&str; 9] = [
    "files",
    "for_each",
    "form",
    "input_schema",
    "json",
    "needs",
    "output_schema",
    "params",
    "result",
];

impl Tool {
    /// Two definitions have the same digest only if they are the same.
    pub fn digest(&self) -> String {
        let mut fields = json!(self);
        fields["declares_risk"] = Value::Null;
        text::digest(&set_fields(&fields).to_string())
    }
}

/// One digest for several tools, in whatever order they come.
pub fn of_tools<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> String {
    let mut digests: Vec<String> = tools.into_iter().map(Tool::digest).collect();
    digests.sort();
    text::digest(&digests.concat())
}

/// Two calls of a dependency share one run if they have the same digest. `container` is that of the caller's sandbox.
pub fn of_dependency(tool: &Name, input: &Object, container: Option<&str>) -> String {
    let mut call = json!([tool, input, container]);
    call.sort_all_objects();
    text::digest(&call.to_string())
}

/// The JSON of a definition, or of a preview made from one, without the fields that are unset.
pub fn set_fields(part: &Value) -> Value {
    match part {
        Value::Array(parts) => parts.iter().map(set_fields).collect(),
        Value::Object(fields) => {
            let mut kept = Object::new();
            for (name, value) in fields {
                let value = if PARTS.contains(&name.as_str()) {
                    set_fields(value)
                } else {
                    value.clone()
                };
                if is_set(name, &value) {
                    kept.insert(name.clone(), value);
                }
            }
            kept.sort_keys();
            kept.into()
        }
        other => other.clone(),
    }
}

fn is_set(name: &str, value: &Value) -> bool {
    let is_empty = match value {
        Value::Null => return false,
        Value::Bool(is_on) => !is_on,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Number(_) | Value::String(_) => false,
    };
    !is_empty || SET_WHEN_EMPTY.contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definition() -> Value {
        json!({
            "name": "a", "display_name": "a", "description": "", "tags": [], "enabled": true, "mode": "steps",
            "steps": [{"id": "b", "tool": "b", "with": {}}], "scope_keys": [], "risk": "pure", "trust_level": "direct",
            "sandbox": {"read": [], "write": [], "network": false}, "retry": {"attempts": 2, "delay": "1s"},
            "secrets": [], "requires": [], "context": [],
        })
    }

    fn with(part: &str, name: &str, value: Value) -> Value {
        let mut definition = definition();
        definition.pointer_mut(part).unwrap()[name] = value;
        definition
    }

    fn digest_of(definition: Value) -> String {
        serde_json::from_value::<Tool>(definition).unwrap().digest()
    }

    #[test]
    fn a_new_field_changes_nothing_while_it_is_unset() {
        for part in ["", "/steps/0", "/retry", "/sandbox"] {
            for unset in [json!(null), json!(false), json!([]), json!({})] {
                let grown = set_fields(&with(part, "new", unset));
                assert_eq!(grown.to_string(), set_fields(&definition()).to_string());
            }
        }
    }

    /// A failure here means that stored approvals would be asked for again, and finished builds repeated.
    #[test]
    fn a_digest_is_the_same_in_every_release() {
        let fields = concat!(
            r#"{"description":"","display_name":"a","enabled":true,"mode":"steps","name":"a","#,
            r#""retry":{"attempts":2,"delay":"1s"},"risk":"pure","steps":[{"id":"b","tool":"b"}],"#,
            r#""trust_level":"direct"}"#
        );
        assert_eq!(digest_of(definition()), text::digest(fields));
    }

    #[test]
    fn an_empty_value_that_means_something_counts() {
        let variants = [
            definition(),
            with("", "enabled", json!(false)),
            with("", "result", json!([])),
            with("", "result", json!(false)),
            with("", "input_schema", json!({})),
            with("", "input_schema", json!({"additionalProperties": false})),
            with("/steps/0", "needs", json!([])),
            with("/steps/0", "for_each", json!([])),
            with("/steps/0", "with", json!({"steps": null})),
        ];
        let digests = std::collections::HashSet::from(variants.clone().map(digest_of));
        assert_eq!(digests.len(), variants.len());
    }
}
