//! Rows and fields, laid out for the width of the terminal. In a pipe nothing is wrapped or left out.

use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Width, presets};
use console::{measure_text_width, style};

use super::{format, out, safe};
use crate::domain::Status;
use crate::error::Result;

const GAP: usize = 2;
/// Text is not wrapped into a column narrower than this.
const NARROWEST_TEXT: usize = 28;
const INDENT: &str = "    ";
/// How many rows of a long table are in memory at once.
const PART_ROWS: usize = 500;

/// Aligned columns without borders, so that a row is one line for `grep` and `awk` in a pipe.
pub struct Table {
    headers: Vec<String>,
    rows: Vec<Vec<Cell>>,
    wraps_all: bool,
    optional: &'static [&'static str],
    /// The width of each column in the whole table, when `rows` holds only a part of it.
    least_widths: Vec<u16>,
    /// Earlier rows have been printed.
    is_continued: bool,
}

impl Table {
    /// A table in which only the last column wraps. On a very narrow terminal, that column moves to a line of its own.
    pub fn new(headers: &[&str]) -> Self {
        Self {
            headers: headers.iter().map(|header| safe(header)).collect(),
            rows: Vec::new(),
            wraps_all: false,
            optional: &[],
            least_widths: vec![0; headers.len()],
            is_continued: false,
        }
    }

    /// A table in which every column may wrap.
    pub fn wrapping(headers: &[&str]) -> Self {
        Self {
            wraps_all: true,
            ..Self::new(headers)
        }
    }

    /// Names the columns that a narrow terminal can do without, the least useful first.
    pub fn with_optional_columns(self, optional: &'static [&'static str]) -> Self {
        Self { optional, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(
            cells
                .into_iter()
                .chain(std::iter::repeat(cell("")))
                .take(self.headers.len())
                .collect(),
        );
    }

    /// Prints the table, or if it has no rows prints `when_empty` on standard error.
    pub fn print_or(&self, when_empty: &str) {
        if self.rows.is_empty() {
            out::stderr_line(when_empty)
        } else {
            self.print()
        }
    }

    /// Like `print_or`, for any number of rows. A long list is read twice: to measure it, and to print it.
    pub fn print_all_or<R: IntoIterator<Item = Cell>, I: Iterator<Item = Result<R>>>(
        mut self,
        rows: impl Fn() -> I,
        when_empty: &str,
    ) -> Result<()> {
        let mut measured = rows();
        self.take_part(&mut measured)?;
        if self.rows.len() < PART_ROWS {
            self.print_or(when_empty);
            return Ok(());
        }
        while !self.rows.is_empty() {
            self.least_widths = self.widths();
            self.take_part(&mut measured)?;
        }
        let mut printed = rows();
        self.take_part(&mut printed)?;
        while !self.rows.is_empty() && !out::is_closed() {
            self.print();
            self.is_continued = true;
            self.take_part(&mut printed)?;
        }
        Ok(())
    }

    fn take_part<R: IntoIterator<Item = Cell>>(
        &mut self,
        rows: impl Iterator<Item = Result<R>>,
    ) -> Result<()> {
        self.rows.clear();
        for cells in rows.take(PART_ROWS) {
            self.row(cells?);
        }
        Ok(())
    }

    fn widths(&self) -> Vec<u16> {
        let own = self
            .grid(&Vec::from_iter(0..self.headers.len()))
            .column_max_content_widths();
        own.into_iter()
            .zip(&self.least_widths)
            .map(|(own, least)| own.max(*least))
            .collect()
    }

    pub fn print(&self) {
        let mut columns: Vec<usize> = (0..self.headers.len()).collect();
        let Some(room) = out::width() else {
            return out::line(self.grid(&columns).trim_fmt());
        };
        let widths: Vec<usize> = self.widths().into_iter().map(usize::from).collect();
        let Some(&last) = columns.last() else { return };
        let may_wrap =
            |column: usize| widths[column] > NARROWEST_TEXT && (self.wraps_all || column == last);
        let least = |columns: &[usize]| -> usize {
            columns
                .iter()
                .map(|&index| {
                    GAP + if may_wrap(index) {
                        NARROWEST_TEXT
                    } else {
                        widths[index]
                    }
                })
                .sum()
        };
        for optional in self.optional {
            // A last column that may wrap can move to a line of its own, so it needs no room here.
            let on_one_line = if may_wrap(last) {
                &columns[..columns.len() - 1]
            } else {
                &columns[..]
            };
            if least(on_one_line) > room {
                columns.retain(|&index| index == last || self.headers[index] != *optional);
            }
        }

        let leading = &columns[..columns.len() - 1];
        if least(&columns) <= room {
            let mut grid = self.grid(&columns);
            grid.set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(room as u16);
            for (column, &index) in grid.column_iter_mut().zip(&columns) {
                if may_wrap(index) {
                    column.remove_constraint();
                } else {
                    let width = Width::Fixed(column.padding_width() + widths[index] as u16);
                    column.set_constraint(ColumnConstraint::Absolute(width));
                }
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
        if !self.is_continued {
            grid.set_header(
                columns
                    .iter()
                    .map(|&index| cell(&self.headers[index]).add_attribute(Attribute::Bold)),
            );
        }
        grid.add_rows(self.rows.iter().map(|row| {
            columns
                .iter()
                .map(|&index| row[index].clone())
                .collect::<Vec<_>>()
        }));
        for (index, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((
                0,
                if index + 1 == columns.len() {
                    0
                } else {
                    GAP as u16
                },
            ));
            let least = column
                .padding_width()
                .saturating_add(self.least_widths[columns[index]]);
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
        }
        grid
    }

    /// Prints each row's last cell under its other cells.
    fn print_stacked(&self, leading: &[usize], last: usize, room: usize) {
        let grid = self.grid(leading).trim_fmt();
        let mut lines = grid.lines();
        if !self.is_continued
            && let Some(header) = lines.next()
        {
            out::line(header);
        }
        for row in &self.rows {
            let height = leading
                .iter()
                .map(|&index| row[index].content().split('\n').count())
                .max()
                .unwrap_or(1);
            lines.by_ref().take(height).for_each(out::line);
            for line in
                format::wrap(&row[last].content(), room.saturating_sub(INDENT.len())).lines()
            {
                out::line(format_args!("{INDENT}{}", style(line).dim()));
            }
        }
    }

    fn print_records(&self) {
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 || self.is_continued {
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
        Status::AwaitingApproval | Status::Denied | Status::Cancelled => {
            cell(status).fg(Color::DarkYellow)
        }
        Status::Queued | Status::Skipped => cell(status).add_attribute(Attribute::Dim),
    }
}

/// `label  value` lines, leaving out empty values. The values may be styled, so the caller makes them `safe`.
pub fn print_fields(fields: &[(&str, String)]) {
    let shown = || fields.iter().filter(|(_, value)| !value.is_empty());
    let width = shown()
        .map(|(label, _)| measure_text_width(label) + GAP)
        .max()
        .unwrap_or(0);
    let room = out::width().map_or(usize::MAX, |room| {
        room.saturating_sub(width).max(NARROWEST_TEXT)
    });
    for (label, value) in shown() {
        let value = format::wrap(value, room).replace('\n', &format!("\n{:width$}", ""));
        let label = console::pad_str(label, width, console::Alignment::Left, None);
        out::line(format_args!("{}{value}", style(label).dim()));
    }
}
