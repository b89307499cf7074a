//! Sends what a command writes three ways: as it is to its caller, and masked to the log and the record.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::echo::EchoWriter;
use super::escape_filter::EscapeFilter;
use super::terminal_mask::TerminalMask;
use crate::domain::{CommandAction, OutputFormat, Stream};
use crate::mask::MaskedStream;
use crate::pipeline::excerpt::{Excerpt, into_text};
use crate::pipeline::frontend::{OutputMode, Update};
use crate::pipeline::gate::Permit;
use crate::pipeline::log_writer::Log;
use crate::process::{ProcessGroup, TerminalStreams, Watcher};
use crate::stop::{self, Stop};
use crate::{limits, text};

const LAST_WORDS_LINES: usize = 3;
const LAST_WORDS_WIDTH: usize = 400;

/// How much a command may send before it has to wait for a reader that is behind. Most commands never wait.
const HEAD_START_BYTES: usize = 1024 * 1024;

/// How long a command cleans up after Ctrl-C before the user is told what is being waited for.
const QUIET_CLEAN_UP: Duration = Duration::from_secs(1);

pub struct Capture<'a> {
    permit: &'a Permit<'a>,
    log: Log<'a>,
    echo: EchoWriter<'a>,
    stdout: Channel<'a>,
    stderr: Channel<'a>,
    /// The process group, until it is stored. That happens only if the command lasts: recovery finds a younger one by
    /// its tag.
    unsaved_group: Option<ProcessGroup>,
    /// Standard output as it is, while someone may need that and it is within the limit.
    whole: Option<Vec<u8>>,
    /// How much of standard output the route has been given as it is.
    streamed: usize,
    /// When Ctrl-C was first seen, and whether the user has been told of the wait since.
    interrupted: Option<(Instant, bool)>,
}

/// The state of standard output or of standard error.
struct Channel<'a> {
    mask: MaskedStream<'a>,
    excerpt: Excerpt,
    /// Set if the stream is a pseudo-terminal. It is then shown with its escape sequences, and recorded without them.
    screen: Option<(EscapeFilter, TerminalMask<'a>)>,
}

pub struct Captured {
    /// The output as it was written; but masked when it is cut, since a cut could fall within a secret.
    pub stdout: String,
    pub is_cut: bool,
    /// The end of what the command wrote, on one line.
    pub last_words: String,
    pub reader_left: bool,
}

impl<'a> Capture<'a> {
    pub fn new(
        permit: &'a Permit<'a>,
        action: &CommandAction,
        terminal_streams: TerminalStreams,
    ) -> Self {
        let is_only_recorded = permit.is_root()
            && !matches!(permit.frontend().reading, OutputMode::Whole)
            && action.output == OutputFormat::Text
            && permit.tool().output_schema.is_none();
        let channel = |is_screen: bool| Channel {
            mask: permit.mask().stream(),
            excerpt: Excerpt::new(limits::STORED_OUTPUT_BYTES),
            screen: is_screen.then(|| (EscapeFilter::default(), TerminalMask::new(permit.mask()))),
        };
        let settings = &permit.tree().workspace().settings;
        let has_earlier = permit.run().attempts > 1;
        Self {
            permit,
            log: Log::open(permit.store(), settings, permit.run_id(), has_earlier),
            echo: EchoWriter::new(permit, action),
            stdout: channel(terminal_streams.stdout),
            stderr: channel(terminal_streams.stderr),
            unsaved_group: None,
            whole: (!is_only_recorded).then(Vec::new),
            streamed: 0,
            interrupted: None,
        }
    }

    pub fn finish(mut self) -> Captured {
        for (stream, channel) in [
            (Stream::Stdout, &mut self.stdout),
            (Stream::Stderr, &mut self.stderr),
        ] {
            let rest = channel.mask.finish();
            channel.excerpt.push(&rest);
            self.log.push(stream, &rest);
            match &mut channel.screen {
                Some((_, screen)) => self.echo.push(stream, &screen.finish()),
                None => self.echo.push(stream, &rest),
            }
        }
        self.permit.record().note_shown(self.echo.finish());
        let missing = self.log.finish();
        self.permit
            .update(|run| run.log_missing = missing.or(run.log_missing.take()));

        let is_cut = self.whole.is_none() && self.stdout.excerpt.is_cut();
        let stderr = self.stderr.excerpt.into_text();
        let masked = self.stdout.excerpt.into_text();
        // Linters and test runners give their reason on standard output, which only a root's caller gets.
        let last_words = last_words(if stderr.trim().is_empty() && !self.permit.is_root() {
            &masked
        } else {
            &stderr
        });
        let stdout = self.whole.map_or(masked, into_text);
        Captured {
            stdout,
            is_cut,
            last_words,
            reader_left: self.permit.reader().is_some_and(Stop::has_fired),
        }
    }

    fn report_long_clean_up(&mut self) {
        if !stop::was_signalled() || !self.permit.stop().is_only_interrupted() {
            return;
        }
        let (since, is_told) = self.interrupted.get_or_insert((Instant::now(), false));
        if since.elapsed() >= QUIET_CLEAN_UP && !*is_told {
            *is_told = true;
            let why = "still ending; a second Ctrl-C forces it";
            let run = self.permit.run();
            self.permit.frontend().send(Update::Waiting(&run, why));
        }
    }
}

/// The last lines that a terminal would show, as far as they fit.
fn last_words(output: &str) -> String {
    let start = output.ceil_char_boundary(output.len().saturating_sub(limits::STORED_OUTPUT_BYTES));
    let shown = text::terminal::as_shown(&output[start..]);
    let lines = shown.lines().rev().filter(|line| !line.trim().is_empty());
    let mut words = String::new();
    for line in lines.take(LAST_WORDS_LINES) {
        let line = text::shorten(line, LAST_WORDS_WIDTH);
        if words.is_empty() {
            words = line;
        } else if line.chars().count() + words.chars().count() < LAST_WORDS_WIDTH {
            words = format!("{line} / {words}");
        } else {
            break;
        }
    }
    words
}

impl Watcher for Capture<'_> {
    fn keeps_running(&mut self, group: &ProcessGroup) {
        self.unsaved_group = Some(group.clone());
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        let channel = if stream == Stream::Stdout {
            &mut self.stdout
        } else {
            &mut self.stderr
        };
        let text = match &mut channel.screen {
            Some((filter, _)) => filter.push(bytes),
            None => bytes.into(),
        };
        let masked = channel.mask.push(&text);
        channel.excerpt.push(&masked);
        self.log.push(stream, &masked);
        // What is echoed is a log, often a CI job's. A root's standard output is the caller's own data.
        match &mut channel.screen {
            _ if stream == Stream::Stdout && self.permit.is_root() => {}
            Some((_, screen)) => self.echo.push(stream, &screen.push(bytes)),
            None => self.echo.push(stream, &masked),
        }
        if stream == Stream::Stderr {
            return ControlFlow::Continue(());
        }

        if let Some(whole) = &mut self.whole {
            if whole.len() + text.len() > limits::VALUE_BYTES {
                self.whole = None;
            } else {
                whole.extend_from_slice(&text);
            }
        }
        let Some(reader) = self.permit.reader() else {
            return ControlFlow::Continue(());
        };
        self.streamed += bytes.len();
        let stdout_buffer = &self.permit.tree().stdout_buffer;
        stdout_buffer.lock().send(bytes, self.permit.frontend());
        if reader.has_fired() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn await_room(&mut self, patience: Duration) -> bool {
        let await_reader = self.permit.frontend().await_reader;
        let has_room = |stream, sent| sent <= HEAD_START_BYTES || await_reader(stream, patience);
        has_room(Stream::Stdout, self.streamed) && has_room(Stream::Stderr, self.echo.sent)
    }

    /// These writes do not wait for a busy graph, which would keep a timeout from being seen. One that fails is tried
    /// again next time.
    fn idle(&mut self) {
        let store = self.permit.store();
        let run_id = self.permit.run_id();
        if let Some(group) = &self.unsaved_group
            && store
                .write_unless_busy(|tx| tx.set_process_group(run_id, group))
                .is_ok()
        {
            self.unsaved_group = None;
        }
        self.log.save_if_due();
        for (stream, channel) in [
            (Stream::Stdout, &mut self.stdout),
            (Stream::Stderr, &mut self.stderr),
        ] {
            if let Some((_, screen)) = &mut channel.screen {
                let shown = screen.show_harmless();
                if !shown.is_empty() {
                    self.echo.push(stream, &shown);
                }
            }
        }
        self.echo.tick();
        self.report_long_clean_up();
    }
}
