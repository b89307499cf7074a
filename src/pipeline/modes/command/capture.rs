//! Sends what a command writes three ways: to the caller as it is, and masked to the log and the output.

use std::ops::ControlFlow;

use super::log::Log;
use crate::domain::{CommandAction, OutputFormat, Stream};
use crate::error::Result;
use crate::pipeline::Delivery;
use crate::pipeline::excerpt::Excerpt;
use crate::pipeline::gate::Permit;
use crate::pipeline::mask::MaskedStream;
use crate::process::{Group, Watcher};
use crate::{limits, text};

const LAST_WORDS_LINES: usize = 3;
const LAST_WORDS_WIDTH: usize = 400;

pub struct Capture<'a> {
    permit: &'a Permit<'a>,
    log: Log<'a>,
    stdout: (MaskedStream<'a>, Excerpt),
    stderr: (MaskedStream<'a>, Excerpt),
    /// Stored only if the command lasts: recovery finds a younger one by its tag.
    unsaved_group: Option<Group>,
    reader_left: bool,
    /// JSON is masked once it is parsed: a label in place of a number would break it.
    is_json: bool,
}

pub struct Captured {
    /// Masked, unless it is JSON.
    pub stdout: String,
    pub is_cut: bool,
    /// The end of its standard error, on one line.
    pub last_words: String,
    pub reader_left: bool,
}

impl<'a> Capture<'a> {
    pub fn new(permit: &'a Permit<'a>, action: &CommandAction) -> Result<Self> {
        let is_only_recorded = permit.is_root()
            && permit.tree().frontend.delivery() != Delivery::Whole
            && action.output == OutputFormat::Text
            && permit.tool().output_schema.is_none();
        let held = if is_only_recorded { limits::STORED_OUTPUT_BYTES } else { limits::VALUE_BYTES };
        Ok(Self {
            permit,
            log: Log::open(
                &permit.tree().session.store,
                permit.run_id(),
                permit.amend(|run| run.attempts) > 1,
            )?,
            stdout: (permit.mask().stream(), Excerpt::new(held)),
            stderr: (permit.mask().stream(), Excerpt::new(limits::STORED_OUTPUT_BYTES)),
            unsaved_group: None,
            reader_left: false,
            is_json: action.output == OutputFormat::Json,
        })
    }

    pub fn finish(mut self) -> Result<Captured> {
        for (stream, (mask, excerpt)) in
            [(Stream::Stdout, &mut self.stdout), (Stream::Stderr, &mut self.stderr)]
        {
            let rest = mask.finish();
            if !(self.is_json && stream == Stream::Stdout) {
                excerpt.push(&rest);
            }
            self.log.push(stream, &rest);
        }
        self.log.save()?;
        let stderr = self.stderr.1.into_text();
        let mut lines: Vec<&str> =
            stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(LAST_WORDS_LINES).collect();
        lines.reverse();
        let last_words = text::shorten(&lines.join(" / "), LAST_WORDS_WIDTH);
        Ok(Captured {
            is_cut: self.stdout.1.is_cut(),
            stdout: self.stdout.1.into_text(),
            last_words,
            reader_left: self.reader_left,
        })
    }
}

impl Watcher for Capture<'_> {
    fn started(&mut self, group: &Group) {
        self.unsaved_group = Some(group.clone());
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        let (mask, excerpt) = if stream == Stream::Stdout { &mut self.stdout } else { &mut self.stderr };
        let masked = mask.push(bytes);
        excerpt.push(if self.is_json && stream == Stream::Stdout { bytes } else { &masked });
        self.log.push(stream, &masked);
        let frontend = self.permit.tree().frontend;
        match stream {
            // Standard error is a log, often a CI job's. Standard output is the caller's own data.
            Stream::Stderr => _ = frontend.output(stream, &masked),
            Stream::Stdout if self.permit.is_streamed() => {
                self.reader_left = frontend.output(stream, bytes).is_break()
            }
            Stream::Stdout => {}
        }
        if self.reader_left && stream == Stream::Stdout {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// A write that fails here is tried again, and reported at the end if it still fails.
    fn idle(&mut self) {
        let store = &self.permit.tree().session.store;
        self.unsaved_group.take_if(|group| store.set_process_group(self.permit.run_id(), group).is_ok());
        let _ = self.log.save_now_and_then();
    }
}
