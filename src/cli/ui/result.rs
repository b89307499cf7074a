//! A run's output on standard output. Unless a format is asked for: text as it is; anything else as a table on
//! a terminal, JSON in a pipe.

use std::collections::HashSet;
use std::fmt::{self, Display};

use serde_json::Value;

use super::table::{Table, cell, print_fields};
use super::{csv, format, out, safe};
use crate::domain::{Run, plain_text};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ResultFormat {
    Csv,
    Json,
    Table,
}

impl Display for ResultFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self)
            .map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

pub fn print(run: &Run, format: Option<ResultFormat>) {
    match format {
        Some(ResultFormat::Csv) => print_csv(&run.output),
        Some(ResultFormat::Json) => out::json(&run.output),
        Some(ResultFormat::Table) => print_for_people(&run.output),
        None => print_for_the_reader(run),
    }
}

fn print_for_the_reader(run: &Run) {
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
        Value::Array(rows) if rows.is_empty() => out::stderr_line("(no rows)"),
        Value::Array(rows) if rows.iter().all(Value::is_object) => {
            let columns = columns_of(rows);
            let mut table = Table::wrapping(&columns);
            for row in rows {
                table.row(
                    columns
                        .iter()
                        .map(|column| cell(shown(&row[column]).trim_end())),
                );
            }
            table.print();
        }
        Value::Array(items) => {
            for item in items {
                out::line(safe(&plain_text(item)));
            }
        }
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

/// Prints a list as rows, and anything else as one row. There is a header only if all the rows are maps.
fn print_csv(output: &Value) {
    let rows = match output {
        Value::Null => &[],
        Value::Array(rows) => &rows[..],
        row => std::slice::from_ref(row),
    };
    let columns = if rows.iter().all(Value::is_object) {
        columns_of(rows)
    } else {
        Vec::new()
    };
    let mut text = String::new();
    if !columns.is_empty() {
        csv::write_row(
            &mut text,
            &Vec::from_iter(columns.iter().copied().map(Value::from)),
        );
    }
    for row in rows {
        match row {
            _ if !columns.is_empty() => {
                csv::write_row(&mut text, columns.iter().map(|column| &row[column]))
            }
            Value::Array(cells) => csv::write_row(&mut text, cells),
            cell => csv::write_row(&mut text, [cell]),
        }
    }
    out::bytes(
        if out::is_terminal() {
            safe(&text)
        } else {
            text
        }
        .as_bytes(),
    );
}

/// The keys of all the rows, in the order in which they first appear.
fn columns_of(rows: &[Value]) -> Vec<&str> {
    let mut seen = HashSet::new();
    let keys = rows
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|row| row.keys());
    keys.map(String::as_str)
        .filter(|key| seen.insert(*key))
        .collect()
}

/// A value within a row. Maps in a list are easier to read as YAML than as one line of JSON.
fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(items) if items.iter().any(Value::is_object) => format::as_yaml(value),
        _ => plain_text(value),
    }
}
