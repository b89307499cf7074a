//! The line above a step that has the terminal. When the step ends, the line is rewritten with its status and time if
//! the cursor can still get back to it. Otherwise a new line below the output gives them.

use std::time::{Duration, Instant};

use console::{Term, measure_text_width, style, truncate_str};

use super::{format, out, progress};
use crate::domain::Status;
use crate::process;

/// After this long the header is not rewritten: a person may have typed, and the rows that the terminal echoed are
/// unknown.
const QUICK: Duration = Duration::from_millis(500);
/// The columns kept for the mark, the status and the time.
const RESERVED: usize = 24;
const TAB_WIDTH: usize = 8;

pub struct StepHeader {
    title: String,
    since: Instant,
    cursor: HeaderCursor,
}

/// Where the cursor is, relative to the header.
#[derive(Clone, Copy)]
enum HeaderCursor {
    /// Nothing has been shown yet, so the line has not been ended.
    OnIt,
    RowsBelow(usize),
    Lost,
}

impl StepHeader {
    /// Prints the header. `time_left`, the estimate for the whole tree, stands where the status will be.
    pub fn print(title: &str, time_left: Option<String>, is_interactive: bool) -> Self {
        let room = columns().saturating_sub(RESERVED).max(RESERVED);
        let title = truncate_str(title, room, "…").into_owned();
        // A program at the other end of a pipe may write to this terminal too.
        let sees_all = !is_interactive && out::streams_are_merged();
        let (cursor, end) = if sees_all && !progress::target().is_hidden() {
            (HeaderCursor::OnIt, ' ')
        } else {
            (HeaderCursor::Lost, '\n')
        };
        let mut line = format::step_start(&title);
        if let Some(left) = time_left {
            line += &format!("  {}", style(left).dim().for_stderr());
        }
        out::stderr_bytes(format!("{line}{end}").as_bytes());
        Self {
            title,
            since: Instant::now(),
            cursor,
        }
    }

    /// Ends the header's line if needed, and counts the rows of output that is about to be shown.
    pub fn before_output(&mut self, bytes: &[u8]) {
        if let HeaderCursor::OnIt = self.cursor {
            out::stderr_line("");
            self.cursor = HeaderCursor::RowsBelow(1);
        }
        if let HeaderCursor::RowsBelow(rows) = self.cursor {
            self.cursor = match rows_of(bytes) {
                Some(more) if rows + more < Term::stderr().size().0.into() => {
                    HeaderCursor::RowsBelow(rows + more)
                }
                _ => HeaderCursor::Lost,
            };
        }
    }

    pub fn finish(self, status: Status) {
        let took = self.since.elapsed();
        let line = format::step_end(&self.title, status, took);
        match self.cursor {
            HeaderCursor::OnIt => out::stderr_line(format_args!("\r{line}\x1b[K")),
            HeaderCursor::RowsBelow(rows) if took < QUICK && !process::has_typeahead() => {
                out::stderr_bytes(format!("\x1b[{rows}A\r{line}\x1b[K\x1b[{rows}B\r").as_bytes())
            }
            _ => out::stderr_line(line),
        }
    }
}

fn columns() -> usize {
    Term::stderr().size().1.into()
}

/// How many rows the bytes take. That is known only for whole lines that fit the screen and have no escapes but
/// colours.
fn rows_of(bytes: &[u8]) -> Option<usize> {
    let text = str::from_utf8(bytes).ok()?.strip_suffix('\n')?;
    let is_colour = |sequence: &str| sequence.chars().find(char::is_ascii_alphabetic) == Some('m');
    let columns = columns();
    let fits =
        |line: &str| measure_text_width(line) + line.matches('\t').count() * TAB_WIDTH < columns;
    let is_plain = text.split('\x1b').skip(1).all(is_colour) && !text.contains(['\x0b', '\x0c']);
    (is_plain && text.split('\n').all(fits)).then(|| text.split('\n').count())
}
