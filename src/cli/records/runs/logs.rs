//! `tools runs logs`.

use std::time::Duration;

use console::style;

use crate::cli::ui::stream::StreamedDocument;
use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Run, RunId, Stream};
use crate::error::Result;
use crate::pipeline::{self, LogPiece, LogReader};
use crate::workspace::Session;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);
const BUFFER_BYTES: usize = 64 * 1024;

#[derive(clap::Args)]
pub struct LogsArgs {
    /// The run's id or enough of its start, or a tool's name for its latest run
    #[arg(value_name = "ID")]
    run_id: String,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Only the lines that match this regular expression. Start it with (?i) to ignore case
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Only the last lines, of those that match
    #[arg(short = 'n', long, value_name = "LINES")]
    tail: Option<usize>,
    /// Start each line with the time at which it was written
    #[arg(short, long)]
    timestamps: bool,
}

impl LogsArgs {
    pub fn execute(self, context: &CliContext, session: &Session) -> Result<CliExit> {
        let store = &session.store;
        let zone = session.workspace.zone;
        let by_line = self.grep.is_some() || self.tail.is_some() || self.timestamps;
        let mut reader = if by_line {
            LogReader::by_line(self.grep.as_deref())?
        } else {
            LogReader::default()
        };
        let mut tree = store.with_children(store.find_run_or_latest(&self.run_id)?)?;
        if let Some(lines) = self.tail {
            reader.keep_last(store, &tree.tree(), lines)?;
        }

        let zone = self.timestamps.then_some(zone);
        let mut printer = LogPrinter {
            by_line,
            zone,
            last_shown: tree.run_id,
            buffer: Vec::new(),
        };
        while self.follow && !tree.status().is_final() && !out::is_closed() {
            // One JSON document can only be printed once the run has ended.
            if !context.json() {
                printer.print(reader.read(store, &tree.tree(), false))?;
            }
            std::thread::sleep(FOLLOW_INTERVAL);
            pipeline::recover(session)?;
            tree = store.with_children(store.find_run(&tree.run_id.to_string())?)?;
        }

        let calls = tree.tree();
        let pieces = reader.read(store, &calls, true);
        if context.json() {
            let stream = StreamedDocument::default();
            stream.json(&stream.list(pieces))?;
        } else {
            printer.print(pieces)?;
        }
        for Run {
            tool_name,
            log_missing,
            ..
        } in calls
        {
            if let Some(what) = log_missing {
                out::warning(&format!("the log of {tool_name} lacks {what}"));
            }
        }
        Ok(CliExit::SUCCESS)
    }
}

/// Prints both streams of a log to standard output, in the order in which they were written.
struct LogPrinter {
    by_line: bool,
    /// The zone of the time before each line. Without one, no time is printed.
    zone: Option<Zone>,
    last_shown: RunId,
    buffer: Vec<u8>,
}

impl LogPrinter {
    fn print<'a>(&mut self, pieces: impl Iterator<Item = Result<LogPiece<'a>>>) -> Result<()> {
        let is_terminal = out::is_terminal();
        for piece in pieces {
            self.add(&piece?, is_terminal);
            if self.buffer.len() >= BUFFER_BYTES && !out::bytes(&std::mem::take(&mut self.buffer)) {
                break;
            }
        }
        out::bytes(&std::mem::take(&mut self.buffer));
        Ok(())
    }

    fn add(&mut self, piece: &LogPiece, is_terminal: bool) {
        let Run {
            run_id, tool_name, ..
        } = piece.run;
        if std::mem::replace(&mut self.last_shown, *run_id) != *run_id {
            self.buffer.extend(
                format!(
                    "{}\n",
                    style(format_args!("== {tool_name} {}", run_id.short())).dim()
                )
                .bytes(),
            );
        }
        if let Some(zone) = self.zone {
            let time = piece.time.with_timezone(&zone);
            let time = time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
            self.buffer
                .extend(format!("{} ", style(time).dim()).bytes());
        }
        if is_terminal {
            let text = style(safe(&console::strip_ansi_codes(&piece.text())));
            self.buffer.extend(
                if piece.stream == Stream::Stderr {
                    text.yellow()
                } else {
                    text
                }
                .to_string()
                .bytes(),
            );
        } else {
            self.buffer.extend(&piece.bytes);
        }
        if self.by_line && !piece.bytes.ends_with(b"\n") {
            self.buffer.push(b'\n');
        }
    }
}
