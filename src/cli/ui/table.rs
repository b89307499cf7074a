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
    spare: &'static [&'static str],
    /// Of each column in the whole table, where `rows` is only a part of it.
    least_widths: Vec<u16>,
    /// Earlier rows have been printed.
    is_continued: bool,
}

impl Table {
    /// On a narrow terminal only the last column wraps, and then moves to a line of its own.
    pub fn new(headers: &[&str]) -> Self {
        Self {
            headers: headers.iter().map(|it| safe(it)).collect(),
            rows: Vec::new(),
            wraps_all: false,
            spare: &[],
            least_widths: vec![0; headers.len()],
            is_continued: false,
        }
    }

    /// For columns of any length, all of which may wrap.
    pub fn wrapping(headers: &[&str]) -> Self {
        Self {
            wraps_all: true,
            ..Self::new(headers)
        }
    }

    /// Columns that a narrow terminal can do without, the least useful first.
    pub fn with_optional_columns(self, spare: &'static [&'static str]) -> Self {
        Self { spare, ..self }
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

    /// With no rows, says `when_empty` on standard error instead.
    pub fn print_or(&self, when_empty: &str) {
        if self.rows.is_empty() {
            out::stderr_line(when_empty)
        } else {
            self.print()
        }
    }

    /// Like `print_or`, for any number of rows. Many are gone through twice: to measure them, and to print them.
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
        rows.take(PART_ROWS)
            .try_for_each(|cells| cells.map(|cells| self.row(cells)))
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
                .map(|&it| {
                    GAP + if may_wrap(it) {
                        NARROWEST_TEXT
                    } else {
                        widths[it]
                    }
                })
                .sum()
        };
        for spare in self.spare {
            if least(&columns[..columns.len() - usize::from(may_wrap(last))]) > room {
                columns.retain(|&it| it == last || self.headers[it] != *spare);
            }
        }
        let leading = &columns[..columns.len() - 1];
        if least(&columns) <= room {
            let mut grid = self.grid(&columns);
            grid.set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(room as u16);
            for (column, &it) in grid.column_iter_mut().zip(&columns) {
                if may_wrap(it) {
                    column.remove_constraint();
                } else {
                    let width = Width::Fixed(column.padding_width() + widths[it] as u16);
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
                    .map(|&it| cell(&self.headers[it]).add_attribute(Attribute::Bold)),
            );
        }
        grid.add_rows(self.rows.iter().map(|row| {
            columns
                .iter()
                .map(|&it| row[it].clone())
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

    /// Each row's last cell goes under the others.
    fn print_stacked(&self, leading: &[usize], last: usize, room: usize) {
        let grid = self.grid(leading).trim_fmt();
        let mut lines = grid.lines();
        lines
            .by_ref()
            .take(usize::from(!self.is_continued))
            .for_each(out::line);
        for row in &self.rows {
            let height = leading
                .iter()
                .map(|&it| row[it].content().split('\n').count())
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
