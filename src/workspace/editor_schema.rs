//! JSON Schemas of the files, for editors. They are as lenient as the code in `read`, which decides what is valid.

use serde_json::{Value, json};

use super::read::fields::{self, FieldInfo, FieldShape};
use crate::domain::{Mode, Object, Risk, Word, words};

words! {
    pub enum SchemaSubject {
        Tool = "tool",
        Trigger = "trigger",
        Settings = "settings",
        Test = "test",
    }
}

pub fn of(subject: SchemaSubject) -> Value {
    let known = match subject {
        SchemaSubject::Tool => std::iter::once(fields::TOOL)
            .chain(Mode::ALL.iter().map(|mode| fields::of_mode(*mode)))
            .collect(),
        SchemaSubject::Trigger => vec![fields::TRIGGER, fields::SCHEDULE, fields::EVENT],
        SchemaSubject::Settings => vec![fields::SETTINGS],
        SchemaSubject::Test => vec![super::read::test::fields::TEST],
    };
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": format!("tools: {subject}")});
    merge(&mut schema, record(&known.concat()));
    match subject {
        SchemaSubject::Trigger => {
            schema["anyOf"] = json!([{"required": ["invokes"]}, {"required": ["check_in"]}])
        }
        // A file of comments alone is valid settings.
        SchemaSubject::Settings => schema["type"] = json!(["object", "null"]),
        SchemaSubject::Tool | SchemaSubject::Test => {}
    }
    schema
}

fn merge(schema: &mut Value, more: Value) {
    if let (Value::Object(schema), Value::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}

fn record(known: &[FieldInfo]) -> Value {
    let mut properties = Object::new();
    for field in known {
        let mut property = json!({"description": field.about});
        merge(&mut property, shape(field.shape));
        properties.entry(field.name).or_insert(property);
    }
    json!({"type": "object", "properties": properties, "patternProperties": {"^x-": true}, "additionalProperties": false})
}

fn shape(shape: FieldShape) -> Value {
    let text = || json!({"type": ["string", "number", "boolean"]});
    let one_or_many = |one: Value| json!({"anyOf": [{"type": "array", "items": one}, one]});
    let record_or_short =
        |known| json!({"anyOf": [record(known), {"type": ["string", "integer"]}]});
    match shape {
        FieldShape::Text => text(),
        FieldShape::Texts => one_or_many(text()),
        FieldShape::TextMap => json!({"type": "object", "additionalProperties": text()}),
        FieldShape::Boolean => {
            json!({"anyOf": [{"type": "boolean"}, {"enum": ["yes", "no", "on", "off"]}]})
        }
        FieldShape::Integer => json!({"type": "integer"}),
        FieldShape::Number => json!({"type": "number"}),
        FieldShape::Integers => one_or_many(json!({"type": "integer"})),
        FieldShape::Risk => {
            json!({"anyOf": [{"enum": Vec::from_iter(Risk::spellings())}, {"type": "integer", "minimum": 0, "maximum": Risk::ALL.len() - 1}]})
        }
        FieldShape::OneOf(choices) => json!({"enum": choices()}),
        FieldShape::WordOrLength(words) => {
            json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": "^[0-9.]+ *[A-Za-z]"}]})
        }
        FieldShape::Map => json!({"type": "object"}),
        FieldShape::Any => json!({}),
        FieldShape::Record(known) => record_or_short(known),
        FieldShape::Records(known) => one_or_many(record_or_short(known)),
        FieldShape::NamedLists(known) => {
            let entry = json!({"anyOf": [one_or_many(record(known)), {"type": "null"}]});
            json!({"type": "object", "additionalProperties": entry})
        }
        FieldShape::NamedRecords(known) => {
            json!({"type": "object", "additionalProperties": record(known)})
        }
    }
}
