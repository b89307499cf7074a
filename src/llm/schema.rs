//! A tool's schema as the services accept one. Little is lost: the pipeline checks the input against the whole one.

use serde_json::{Value, json};

use super::names::{is_wire_letter, legal_name};
use crate::domain::{Object, WIRE_NAME_LENGTH};

const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];
const GEMINI_KEYWORDS: [&str; 10] = [
    "description",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
    "pattern",
    "default",
    "title",
];
/// Limits on expanding references, which can lead in a circle or multiply.
const GEMINI_DEPTH: usize = 12;
const GEMINI_NODES: usize = 2000;

/// Rewrites a schema into what every service takes, and so what MCP clients can pass on: one plain object at the top,
/// with `properties` on every object and `items` on every array.
pub fn portable(mut top: Object) -> Object {
    let mut properties = top
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    let branches = COMBINATORS
        .iter()
        .filter_map(|keyword| top.get(*keyword)?.as_array())
        .flatten();
    for (name, schema) in branches
        .filter_map(|branch| branch["properties"].as_object())
        .flatten()
    {
        properties.entry(name).or_insert_with(|| schema.clone());
    }

    for keyword in COMBINATORS.into_iter().chain(["not", "enum", "$schema"]) {
        top.shift_remove(keyword);
    }
    top.insert("type".into(), json!("object"));
    top.insert("properties".into(), properties.into());
    fill_in_members(&mut top);
    top
}

fn types_of(schema: &Object) -> Vec<&str> {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(only)) => vec![only.as_str()],
        _ => Vec::new(),
    }
}

fn fill_in_members(schema: &mut Object) {
    for (kind, members) in [("array", "items"), ("object", "properties")] {
        if types_of(schema).contains(&kind) {
            schema.entry(members).or_insert(json!({}));
        }
    }
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().collect()
            }
            ("items" | "additionalProperties", one) => vec![one],
            _ => continue,
        };
        inner
            .into_iter()
            .filter_map(Value::as_object_mut)
            .for_each(fill_in_members);
    }
}

/// Gemini takes a part of OpenAPI's schemas: no references, one type for each value, and only text in an `enum`.
pub fn for_gemini(top: &Value) -> Value {
    narrow(top, top, 0, &mut 0)
}

/// Rewrites one part of the schema `top` for Gemini. `nodes` counts the parts rewritten so far.
fn narrow(schema: &Value, top: &Value, depth: usize, nodes: &mut usize) -> Value {
    *nodes += 1;
    let any_scalar = || json!([{"type": "string"}, {"type": "number"}, {"type": "boolean"}]);
    let written = match schema.as_object() {
        Some(written) if depth < GEMINI_DEPTH && *nodes < GEMINI_NODES => written,
        _ => return json!({"anyOf": any_scalar()}),
    };
    let mut inner = |schema: &Value| narrow(schema, top, depth + 1, nodes);
    let mut target = schema["$ref"]
        .as_str()
        .and_then(|place| top.pointer(place.strip_prefix('#')?));
    let constant = written.get("const").map(|value| json!([value]));
    let choices = constant.as_ref().unwrap_or(&schema["enum"]);
    let is_text_choice = choices
        .as_array()
        .is_some_and(|choices| choices.iter().all(Value::is_string));
    let mut kinds = types_of(written);
    kinds.retain(|kind| *kind != "null");
    let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    if target.is_none() && kinds.is_empty() {
        target = schema["allOf"].get(0);
    }

    let mut narrowed = match (target, &kinds[..], branches) {
        (Some(target), ..) => inner(target),
        _ if is_text_choice => json!({"type": "string", "enum": choices}),
        (_, ["array"], _) => json!({"type": "array", "items": inner(&schema["items"])}),
        (_, ["object"], _) => {
            let members = schema["properties"].as_object().into_iter().flatten();
            let properties: Object = members
                .map(|(name, member)| (name.clone(), inner(member)))
                .collect();
            let mut required = schema["required"].as_array().cloned().unwrap_or_default();
            required.retain(|name| {
                name.as_str()
                    .is_some_and(|name| properties.contains_key(name))
            });
            json!({"type": "object", "properties": properties, "required": required})
        }
        (_, [kind], _) => json!({"type": kind}),
        (_, [], Some(branches)) => {
            let not_null = branches.iter().filter(|branch| branch["type"] != "null");
            json!({"anyOf": not_null.map(inner).collect::<Value>()})
        }
        (_, [], None) => json!({"anyOf": any_scalar()}),
        (_, several, _) => {
            let as_one = |kind: &&str| {
                inner(
                    &json!({"type": kind, "items": schema["items"], "properties": schema["properties"]}),
                )
            };
            json!({"anyOf": several.iter().map(as_one).collect::<Value>()})
        }
    };
    for (keyword, value) in written
        .iter()
        .filter(|(keyword, _)| GEMINI_KEYWORDS.contains(&keyword.as_str()))
    {
        narrowed[keyword] = value.clone();
    }
    narrowed
}

/// Parameters with a name that Anthropic refuses, such as `filter[name]`, each with the name that a model sees.
pub struct Renames(Vec<(String, String)>);

impl Renames {
    /// Gives the illegal parameters of `schema` legal names.
    pub fn apply(schema: &mut Object) -> Self {
        let Some(Value::Object(properties)) = schema.get_mut("properties") else {
            return Self(Vec::new());
        };
        let is_legal = |name: &str| {
            (1..=WIRE_NAME_LENGTH).contains(&name.len())
                && name
                    .chars()
                    .all(|letter| is_wire_letter(letter) || letter == '.')
        };
        let mut renames = Self(Vec::new());
        for own in properties.keys().filter(|name| !is_legal(name)) {
            let mut stem = legal_name(own);
            stem.truncate(WIRE_NAME_LENGTH - 8);
            let mut candidates =
                std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
            let is_free = |name: &String| {
                !properties.contains_key(name) && renames.0.iter().all(|(_, taken)| taken != name)
            };
            let seen = candidates.find(is_free).unwrap_or_default();
            renames.0.push((own.clone(), seen));
        }

        renames.to_model(properties);
        for name in schema
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            if let Some((_, seen)) = renames.0.iter().find(|(own, _)| name == own) {
                *name = json!(seen);
            }
        }
        renames
    }

    pub fn to_model(&self, values: &mut Object) {
        for (own, seen) in &self.0 {
            rename(values, own, seen);
        }
    }

    pub fn to_tool(&self, values: &mut Object) {
        for (own, seen) in &self.0 {
            rename(values, seen, own);
        }
    }
}

fn rename(values: &mut Object, old: &str, new: &str) {
    if let Some(value) = values.shift_remove(old) {
        values.insert(new.to_owned(), value);
    }
}
