//! A run's output on standard output: text as it is; anything else as a table on a terminal, JSON in a pipe.

use serde_json::Value;

use super::table::{Table, cell, print_fields};
use super::{format, out, safe};
use crate::domain::{Run, plain_text};

pub fn print(run: &Run) {
    match &run.output {
        output if out::is_terminal() => print_for_people(output),
        Value::String(text) => _ = out::bytes(text.as_bytes()),
        // An interactive command has written for itself.
        Value::Null if run.exit_code.is_some() => {}
        output => out::json(output),
    }
}

pub fn print_for_people(output: &Value) {
    match output {
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        Value::String(text) => out::line(safe(text.strip_suffix('\n').unwrap_or(text))),
        Value::Array(rows) if rows.is_empty() => out::aside("(no rows)"),
        Value::Array(rows) if rows.iter().all(Value::is_object) => {
            let mut columns: Vec<&str> = Vec::new();
            for key in rows.iter().filter_map(Value::as_object).flat_map(|row| row.keys()) {
                if !columns.contains(&key.as_str()) {
                    columns.push(key);
                }
            }
            let mut table = Table::wrapping(&columns);
            rows.iter()
                .for_each(|row| table.row(columns.iter().map(|column| cell(shown(&row[column]).trim_end()))));
            table.print();
        }
        Value::Array(items) => items.iter().for_each(|item| out::line(safe(&plain_text(item)))),
        Value::Object(fields) => {
            let labels: Vec<String> = fields.keys().map(|key| safe(key)).collect();
            print_fields(
                &labels
                    .iter()
                    .zip(fields.values())
                    .map(|(label, value)| (label.as_str(), safe(&shown(value))))
                    .collect::<Vec<_>>(),
            );
        }
        scalar => out::line(scalar),
    }
}

/// A value within a row. Maps in a list are easier to read as YAML than as one line of JSON.
fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) if items.iter().any(Value::is_object) => format::as_yaml(value),
        _ => plain_text(value),
    }
}
