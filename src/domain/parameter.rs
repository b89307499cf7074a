//! What a tool takes, read from its input schema and scope keys.

use serde_json::{Value, json};

use super::{Object, Tool, plain_text, words};

words! {
    /// How typed text becomes a parameter's value.
    pub enum ValueKind {
        Text = "text",
        Date = "date",
        Integer = "integer",
        Number = "number",
        Boolean = "boolean",
        List = "list",
        Map = "json",
        /// The schema allows several types, or does not say.
        Any = "value",
    }
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: String,
    /// The parameter's own schema, with a local `$ref` followed.
    pub schema: Value,
    pub required: bool,
    pub is_scope_key: bool,
}

impl Parameter {
    pub fn kind(&self) -> ValueKind {
        ValueKind::of(&self.schema)
    }

    pub fn default(&self) -> Option<&Value> {
        self.schema.get("default").filter(|value| !value.is_null())
    }

    pub fn description(&self) -> Option<&str> {
        self.schema.get("description")?.as_str()
    }

    /// The values of the parameter's `enum`, or its items', as they would be typed.
    pub fn choices(&self) -> Vec<String> {
        let choices = self.schema["enum"]
            .as_array()
            .or(self.schema["items"]["enum"].as_array());
        choices
            .into_iter()
            .flatten()
            .filter(|choice| !choice.is_null())
            .map(plain_text)
            .collect()
    }

    pub fn flag(&self) -> String {
        format!("--{}", self.name.replace('_', "-"))
    }
}

impl ValueKind {
    pub fn of(schema: &Value) -> Self {
        // `anyOf: [X, null]` is how most generators write an optional X.
        let alternatives = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        if let Some(alternatives) = alternatives
            && schema.get("type").is_none()
        {
            return Self::common(
                alternatives
                    .iter()
                    .filter(|schema| schema["type"] != "null")
                    .map(Self::of),
            );
        }
        let named = |name: &str| match name {
            "string" if schema["format"] == "date" => Self::Date,
            "string" => Self::Text,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "array" => Self::List,
            "object" => Self::Map,
            _ => Self::Any,
        };
        match &schema["type"] {
            Value::String(name) => named(name),
            Value::Array(names) => Self::common(
                names
                    .iter()
                    .filter_map(Value::as_str)
                    .filter(|name| *name != "null")
                    .map(named),
            ),
            _ if schema["format"] == "date" => Self::Date,
            _ if schema["enum"]
                .as_array()
                .is_some_and(|choices| choices.iter().all(Value::is_string)) =>
            {
                Self::Text
            }
            _ => Self::Any,
        }
    }

    /// The one kind that all of `kinds` are, else `Any`.
    fn common(mut kinds: impl Iterator<Item = Self>) -> Self {
        match kinds.next() {
            Some(first) if kinds.all(|kind| kind == first) => first,
            _ => Self::Any,
        }
    }
}

/// The parameters that a schema and scope keys declare: the schema's first, in its order.
pub fn declared_parameters(input_schema: Option<&Value>, scope_keys: &[String]) -> Vec<Parameter> {
    let schema = input_schema.unwrap_or(&Value::Null);
    let required: Vec<&str> = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let mut properties = schema["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for key in scope_keys {
        let implied = if key == "date" {
            json!({"type": "string", "format": "date"})
        } else {
            json!({"type": "string"})
        };
        let property = properties.entry(key).or_insert_with(|| implied.clone());
        let is_open = ValueKind::of(property) == ValueKind::Any && property.get("$ref").is_none();
        if key == "date"
            && is_open
            && let Some(property) = property.as_object_mut()
        {
            property.extend(implied.as_object().cloned().unwrap_or_default());
        }
    }
    for name in &required {
        properties.entry(*name).or_insert_with(|| json!({}));
    }
    let parameter = |(name, property): (String, Value)| {
        let schema = follow_reference(property, schema);
        let is_scope_key = scope_keys.contains(&name);
        let has_default = schema.get("default").is_some();
        Parameter {
            required: (is_scope_key || required.contains(&name.as_str())) && !has_default,
            name,
            schema,
            is_scope_key,
        }
    };
    properties.into_iter().map(parameter).collect()
}

fn follow_reference(mut property: Value, root: &Value) -> Value {
    let target = property["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?)?.as_object());
    if let Some(target) = target
        && let Some(own) = property.as_object_mut()
    {
        for (keyword, value) in target {
            own.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    property
}

/// Whether a schema invites names beyond its `properties`. Otherwise an unknown name is a mistake.
pub fn takes_other_parameters(input_schema: Option<&Value>) -> bool {
    let Some(schema) = input_schema else {
        return false;
    };
    let opening = [
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "$ref",
        "then",
    ];
    match schema.get("additionalProperties") {
        Some(allowed) => allowed != false || schema.get("patternProperties").is_some(),
        None => {
            schema.get("properties").is_none()
                || opening.iter().any(|keyword| schema.get(keyword).is_some())
        }
    }
}

impl Tool {
    pub fn parameters(&self) -> Vec<Parameter> {
        declared_parameters(self.input_schema.as_ref(), &self.scope_keys)
    }

    pub fn positional_parameters(&self) -> Vec<Parameter> {
        let named = |name: &String| {
            self.parameters()
                .into_iter()
                .find(|parameter| parameter.name == *name)
        };
        self.positional.iter().filter_map(named).collect()
    }

    /// The input schema as a caller should see it: with the scope keys, and without the `hidden` parameters.
    pub fn schema_for_callers(&self, hidden: &[&str]) -> Object {
        let mut schema = self
            .input_schema
            .as_ref()
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        let mut parameters = self.parameters();
        parameters.retain(|parameter| !hidden.contains(&parameter.name.as_str()));
        let required: Value = parameters
            .iter()
            .filter(|parameter| parameter.required)
            .map(|parameter| parameter.name.clone())
            .collect();
        schema.insert("type".into(), "object".into());
        schema.insert(
            "properties".into(),
            parameters
                .into_iter()
                .map(|parameter| (parameter.name, parameter.schema))
                .collect(),
        );
        schema.shift_remove("required");
        if required != json!([]) {
            schema.insert("required".into(), required);
        }
        schema
    }
}
