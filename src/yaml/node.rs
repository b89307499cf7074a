//! The tree of a parsed document, and the paths that name a place in it.

use serde_json::Value;

/// A YAML value that remembers how each scalar was typed.
#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Null,
    Text(String),
    /// A number or a boolean, with its spelling: `1.10` is the number 1.1 and the text "1.10".
    Typed(Value, String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else {
            return None;
        };
        entries
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, node)| node)
    }

    /// A scalar's text as the user typed it. `None` for null, a list or a map.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Typed(_, text) => Some(text),
            _ => None,
        }
    }

    pub fn of_json(value: &Value) -> Self {
        let entry = |(key, value): (&String, &Value)| (key.clone(), Self::of_json(value));
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::of_json).collect()),
            Value::Object(entries) => Self::Map(entries.iter().map(entry).collect()),
            Value::Bool(_) | Value::Number(_) => Self::Typed(value.clone(), value.to_string()),
        }
    }

    pub fn to_json(&self) -> Value {
        self.to_json_with(&|value, _| value.clone())
    }

    /// Like `to_json`, but keeps as text any number that JSON would spell differently. This suits a reader that
    /// converts by schema.
    pub fn to_json_as_typed(&self) -> Value {
        self.to_json_with(&|value, text| match value {
            Value::Number(number) if number.to_string() != text => text.into(),
            _ => value.clone(),
        })
    }

    fn to_json_with(&self, typed: &dyn Fn(&Value, &str) -> Value) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => text.as_str().into(),
            Self::Typed(value, text) => typed(value, text),
            Self::List(items) => items.iter().map(|item| item.to_json_with(typed)).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_json_with(typed)))
                .collect(),
        }
    }

    /// Names the type of the value, for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Text(_) => "text",
            Self::Typed(Value::Bool(_), _) => "a boolean",
            Self::Typed(..) => "a number",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

/// The path from a document's root to a key or a value. Its line is worked out only when there is a problem to report.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct YamlPlace {
    pub(super) path: Vec<Segment>,
    pub(super) part: PlacePart,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Segment {
    Key(String),
    Index(usize),
}

/// Which part of the entry at the end of the path is meant.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum PlacePart {
    #[default]
    Value,
    Key,
    RepeatedKey,
    /// A byte offset into a text value.
    Inside(usize),
}

impl YamlPlace {
    pub fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(key.to_owned()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self {
            path: self.path.iter().cloned().chain([segment]).collect(),
            part: PlacePart::Value,
        }
    }

    /// The place of the key itself, rather than of its value.
    pub fn at_key(&self) -> Self {
        Self {
            part: PlacePart::Key,
            ..self.clone()
        }
    }

    /// The place of the byte at `offset` in this text value.
    pub fn inside(&self, offset: usize) -> Self {
        Self {
            part: PlacePart::Inside(offset),
            ..self.clone()
        }
    }

    /// The nearest key, to name the field in a message.
    pub fn field(&self) -> Option<&str> {
        self.path.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }
}
