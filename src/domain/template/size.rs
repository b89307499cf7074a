//! How large a template's value is once it is written out. Its parts are shared and its lists may be lazy,
//! so that can be far more than the memory it holds.

use std::fmt::Display;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use crate::limits;

#[derive(Debug, Clone, Copy, Default)]
pub struct ValueSize {
    /// The number of values, counting the keys of maps.
    pub values: usize,
    pub bytes: usize,
}

impl ValueSize {
    pub fn of(value: &Value) -> Result<Self, Error> {
        Self::indented(value, 1)
    }

    /// The size of a value with each part on a line of its own, `indent` further in than the one that holds it.
    pub fn indented(value: &Value, indent: usize) -> Result<Self, Error> {
        let mut size = Self::default();
        size.count(value, 0, indent)?;
        Ok(size)
    }

    pub fn of_json(value: &serde_json::Value) -> Self {
        use serde_json::Value::{Array, Object, String};
        let own = Self::text(0);
        match value {
            String(text) => Self::text(text.len()),
            Array(items) => items.iter().map(Self::of_json).fold(own, Self::plus),
            Object(entries) => entries
                .iter()
                .map(|(key, entry)| Self::text(key.len()).plus(Self::of_json(entry)))
                .fold(own, Self::plus),
            _ => own,
        }
    }

    pub fn text(bytes: usize) -> Self {
        Self { values: 1, bytes }
    }

    pub fn list(values: usize) -> Self {
        Self { values, bytes: 0 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            values: self.values.saturating_add(other.values),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    pub fn check(self) -> Result<(), Error> {
        if self.bytes > limits::TEMPLATE_VALUE_BYTES {
            return Err(beyond(
                "a value is larger",
                limits::in_words(limits::TEMPLATE_VALUE_BYTES),
            ));
        }
        if self.values > limits::JSON_VALUES {
            return Err(beyond(
                "a list or map is larger",
                format_args!("{} values", limits::JSON_VALUES),
            ));
        }
        Ok(())
    }

    fn count(&mut self, value: &Value, depth: usize, indent: usize) -> Result<(), Error> {
        let bytes = value
            .as_str()
            .map_or(0, str::len)
            .saturating_add(depth.saturating_mul(indent));
        *self = self.plus(Self::text(bytes));
        self.check()?;
        let Some(object) = value.as_object() else {
            return Ok(());
        };
        if depth >= limits::JSON_NESTING {
            return Err(too_deep());
        }
        if depth > 0 {
            check_storable(value)?;
        }
        let mut count = |part: Value| self.count(&part, depth + 1, indent);
        if value.kind() == ValueKind::Map {
            for (key, entry) in object.try_iter_pairs().into_iter().flatten() {
                count(key)?;
                count(entry)?;
            }
            return Ok(());
        }
        Self::list(value.len().unwrap_or(0)).check()?;
        object.try_iter().into_iter().flatten().try_for_each(count)
    }
}

/// `namespace()` and `loop` are the only values that change after they are made.
pub fn can_change(value: &Value) -> bool {
    let changes = |name: &str| name.ends_with("::Namespace") || name.ends_with("::Loop");
    value
        .as_object()
        .is_some_and(|object| changes(object.type_name()))
}

/// Refuses a value that can change. Inside another value it could grow unseen, or come to hold itself.
pub fn check_storable(value: &Value) -> Result<(), Error> {
    if !can_change(value) {
        return Ok(());
    }
    let advice =
        "a namespace or `loop` cannot be put inside another value; `dict(…)` makes a copy that can";
    Err(Error::new(ErrorKind::InvalidOperation, advice))
}

pub fn too_deep() -> Error {
    beyond(
        "a value is nested deeper",
        format_args!("{} levels", limits::JSON_NESTING),
    )
}

pub fn beyond(what: &str, limit: impl Display) -> Error {
    Error::new(
        ErrorKind::InvalidOperation,
        format!("{what} than the limit of {limit}"),
    )
}
