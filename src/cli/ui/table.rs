use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, presets};

use super::{out, safe};
use crate::model::Status;

/// Aligned columns without borders, so that a row is one line for `grep` and `awk` in a pipe.
pub struct Table(comfy_table::Table);

impl Table {
    /// On a narrow terminal only the last column wraps.
    pub fn new(headers: &[&str]) -> Self {
        let mut table = Self::wrapping(headers);
        for column in table.0.column_iter_mut().take(headers.len().saturating_sub(1)) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
        table
    }

    /// For columns of any length, all of which may wrap.
    pub fn wrapping(headers: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        if let Some(width) = table.width().filter(|_| !console::colors_enabled()) {
            table.force_no_tty().set_width(width);
        }
        table.set_header(headers.iter().map(|header| cell(header).add_attribute(Attribute::Bold)));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        Self(table)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.0.add_row(cells.into_iter().collect::<Vec<_>>());
    }

    pub fn print(&self) {
        out::line(self.0.trim_fmt());
    }

    /// With no rows, says `when_empty` on standard error instead.
    pub fn print_or(&self, when_empty: &str) {
        if self.0.is_empty() { out::aside(when_empty) } else { self.print() }
    }
}

pub fn cell(text: impl ToString) -> Cell {
    Cell::new(safe(&text.to_string()).replace('\t', " "))
}

pub fn status_cell(status: Status) -> Cell {
    match status {
        Status::Completed => cell(status).fg(Color::DarkGreen),
        Status::Running => cell(status).fg(Color::DarkCyan),
        Status::Failed | Status::TimedOut | Status::Interrupted => cell(status).fg(Color::DarkRed),
        Status::AwaitingApproval | Status::Denied | Status::Cancelled => cell(status).fg(Color::DarkYellow),
        Status::Queued | Status::Skipped => cell(status).add_attribute(Attribute::Dim),
    }
}

/// `label  value` lines, leaving out empty values. The values may be styled, so the caller makes them `safe`.
pub fn print_fields(fields: &[(&str, String)]) {
    let shown = || fields.iter().filter(|(_, value)| !value.is_empty());
    let width = shown().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
    for (label, value) in shown() {
        let value = value.replace('\n', &format!("\n{:width$}", ""));
        out::line(format_args!("{}{value}", console::style(format!("{label:width$}")).dim()));
    }
}
