//! Rows and fields, laid out for the width of the terminal. In a pipe nothing is wrapped or left out.

use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, presets};
use console::{measure_text_width, style};

use super::{format, out, safe};
use crate::domain::Status;

const GAP: usize = 2;
/// Text is not wrapped into a column narrower than this.
const NARROWEST_TEXT: usize = 28;
const INDENT: &str = "    ";

/// Aligned columns without borders, so that a row is one line for `grep` and `awk` in a pipe.
pub struct Table {
    headers: Vec<String>,
    rows: Vec<Vec<Cell>>,
    wraps_all: bool,
    spare: &'static [&'static str],
}

impl Table {
    /// On a narrow terminal only the last column wraps, and then moves to a line of its own.
    pub fn new(headers: &[&str]) -> Self {
        Self {
            headers: headers.iter().map(|it| safe(it)).collect(),
            rows: Vec::new(),
            wraps_all: false,
            spare: &[],
        }
    }

    /// For columns of any length, all of which may wrap.
    pub fn wrapping(headers: &[&str]) -> Self {
        Self { wraps_all: true, ..Self::new(headers) }
    }

    /// Columns that a narrow terminal can do without, the least useful first.
    pub fn sparing(self, spare: &'static [&'static str]) -> Self {
        Self { spare, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows
            .push(cells.into_iter().chain(std::iter::repeat(cell(""))).take(self.headers.len()).collect());
    }

    /// With no rows, says `when_empty` on standard error instead.
    pub fn print_or(&self, when_empty: &str) {
        if self.rows.is_empty() { out::aside(when_empty) } else { self.print() }
    }

    pub fn print(&self) {
        let mut columns: Vec<usize> = (0..self.headers.len()).collect();
        let Some(room) = out::width() else { return out::line(self.grid(&columns).trim_fmt()) };
        let widths: Vec<usize> =
            self.grid(&columns).column_max_content_widths().into_iter().map(usize::from).collect();
        let Some(&last) = columns.last() else { return };
        let may_wrap = |column: usize| widths[column] > NARROWEST_TEXT && (self.wraps_all || column == last);
        let least = |columns: &[usize]| -> usize {
            columns.iter().map(|&it| GAP + if may_wrap(it) { NARROWEST_TEXT } else { widths[it] }).sum()
        };
        for spare in self.spare {
            if least(&columns[..columns.len() - usize::from(may_wrap(last))]) > room {
                columns.retain(|&it| it == last || self.headers[it] != *spare);
            }
        }
        let leading = &columns[..columns.len() - 1];
        if least(&columns) <= room {
            let mut grid = self.grid(&columns);
            grid.set_content_arrangement(ContentArrangement::Dynamic).set_width(room as u16);
            for (column, _) in grid.column_iter_mut().zip(&columns).filter(|(_, it)| !may_wrap(**it)) {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
            out::line(grid.trim_fmt());
        } else if !self.wraps_all && !leading.is_empty() && least(leading) <= room + GAP {
            self.print_stacked(leading, last, room);
        } else {
            self.print_records();
        }
    }

    fn grid(&self, columns: &[usize]) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        if !console::colors_enabled() {
            grid.force_no_tty();
        }
        grid.set_header(columns.iter().map(|&it| cell(&self.headers[it]).add_attribute(Attribute::Bold)));
        grid.add_rows(
            self.rows.iter().map(|row| columns.iter().map(|&it| row[it].clone()).collect::<Vec<_>>()),
        );
        for (index, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((0, if index + 1 == columns.len() { 0 } else { GAP as u16 }));
        }
        grid
    }

    /// Each row's last cell goes under the others.
    fn print_stacked(&self, leading: &[usize], last: usize, room: usize) {
        let grid = self.grid(leading).trim_fmt();
        let mut lines = grid.lines();
        lines.next().into_iter().for_each(out::line);
        for row in &self.rows {
            let height = leading.iter().map(|&it| row[it].content().split('\n').count()).max().unwrap_or(1);
            lines.by_ref().take(height).for_each(out::line);
            for line in format::wrap(&row[last].content(), room.saturating_sub(INDENT.len())).lines() {
                out::line(format_args!("{INDENT}{}", style(line).dim()));
            }
        }
    }

    fn print_records(&self) {
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 {
                out::line("");
            }
            print_fields(
                &self
                    .headers
                    .iter()
                    .map(String::as_str)
                    .zip(row.iter().map(Cell::content))
                    .collect::<Vec<_>>(),
            );
        }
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
    let width = shown().map(|(label, _)| measure_text_width(label) + GAP).max().unwrap_or(0);
    let room = out::width().map_or(usize::MAX, |room| room.saturating_sub(width).max(NARROWEST_TEXT));
    for (label, value) in shown() {
        let value = format::wrap(value, room).replace('\n', &format!("\n{:width$}", ""));
        let label = console::pad_str(label, width, console::Alignment::Left, None);
        out::line(format_args!("{}{value}", style(label).dim()));
    }
}
