//! Converts JSON values for SQLite, and its rows back to JSON.

use std::collections::HashSet;

use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Row, Statement};
use serde_json::{Number, Value};

use crate::domain::{Object, json};
use crate::error::{Error, Result};
use crate::limits;

/// A column named `"items:json"` is returned as `items`, parsed.
const JSON_SUFFIX: &str = ":json";

/// Converts a parameter for binding. An omitted one is NULL, and a list or a map is its JSON text.
pub fn bindable(value: Option<&Value>) -> SqlValue {
    match value {
        None | Some(Value::Null) => SqlValue::Null,
        Some(Value::String(text)) => text.clone().into(),
        Some(Value::Bool(flag)) => (*flag).into(),
        Some(Value::Number(number)) => number
            .as_i64()
            .map_or_else(|| number.as_f64().into(), SqlValue::from),
        Some(structure) => structure.to_string().into(),
    }
}

struct Column {
    name: String,
    is_json: bool,
}

/// Collects the rows of one statement, within the limits.
pub struct RowCollector {
    columns: Vec<Column>,
    pub rows: Vec<Object>,
    bytes: usize,
    values: json::ValueBudget,
}

impl RowCollector {
    pub fn new(statement: &Statement, json_columns: &[&str]) -> Self {
        let mut columns = Vec::new();
        let mut taken = HashSet::new();
        for label in statement.column_names() {
            let stem = label.strip_suffix(JSON_SUFFIX).unwrap_or(label);
            // A join can give two columns one name, and an object would keep only the last.
            let mut name = stem.to_owned();
            let mut copy = 1;
            while !taken.insert(name.clone()) {
                copy += 1;
                name = format!("{stem}_{copy}");
            }
            columns.push(Column {
                name,
                is_json: stem != label || json_columns.contains(&label),
            });
        }
        Self {
            columns,
            rows: Vec::new(),
            bytes: 0,
            values: json::ValueBudget::default(),
        }
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        if self.rows.len() == limits::ROWS {
            return Err(too_much(&format!("{} rows", limits::ROWS)));
        }
        let too_many = |_| too_much(&format!("{} values", limits::JSON_VALUES));
        self.values
            .spend(1 + 2 * self.columns.len())
            .map_err(too_many)?;
        let mut object = Object::with_capacity(self.columns.len());
        for (index, column) in self.columns.iter().enumerate() {
            let value = row.get_ref(index)?;
            self.bytes += column.name.len() + size_of_json(value);
            if self.bytes > limits::VALUE_BYTES {
                return Err(too_much(&limits::in_words(limits::VALUE_BYTES)));
            }
            let parsed = match value {
                ValueRef::Text(text) if column.is_json => {
                    self.values.parse(text).map_err(too_many)?.ok()
                }
                _ => None,
            };
            object.insert(
                column.name.clone(),
                parsed.unwrap_or_else(|| to_json(value)),
            );
        }
        self.rows.push(object);
        Ok(())
    }
}

fn too_much(limit: &str) -> Error {
    Error::failed(format!("the query returns more than {limit}"))
        .hint("narrow it with WHERE or LIMIT")
}

fn size_of_json(value: ValueRef) -> usize {
    match value {
        ValueRef::Text(bytes) => bytes.len(),
        ValueRef::Blob(bytes) => 2 * bytes.len(),
        _ => size_of::<i64>(),
    }
}

fn to_json(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        // JSON has no infinity, and SQLite has already made NaN a NULL.
        ValueRef::Real(number) => match Number::from_f64(number) {
            Some(finite) => Value::Number(finite),
            None if number > 0.0 => "Infinity".into(),
            None => "-Infinity".into(),
        },
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => Value::String(hex::encode(bytes)),
    }
}
