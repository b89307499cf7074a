//! A run's standard input and output across its attempts. Each attempt reads the whole input, and only the last one's
//! output is passed on. Where that cannot be, there is no other attempt.

use super::frontend::OutputMode;
use super::gate::Permit;
use super::record::Record;
use super::stdout_buffer::StdoutBuffer;
use crate::error::Result;
use crate::process::{InputMark, InputState};

/// The checkpoint that says some input had been read when the attempt ended or parked.
const INPUT_WAS_READ: &str = "stdin";
/// The checkpoint that says input was waiting when the attempt began.
const INPUT_WAS_WAITING: &str = "stdin_was_waiting";

/// Whether the last attempt of a tool with files was given anything on its standard input.
pub fn had_input(record: &Record) -> Result<bool> {
    let is_set = |name| Ok(record.checkpoint(name)? == Some(true));
    if is_set(INPUT_WAS_READ)? {
        return Ok(true);
    }
    is_set(INPUT_WAS_WAITING)
}

/// The standard input and output of one attempt.
#[derive(Default)]
pub struct Streams<'a> {
    /// Where the input stood when the attempt began, if that will be needed.
    start: Option<InputMark<'a>>,
    /// Whether standard output goes to the tree's buffer.
    is_buffering: bool,
}

impl<'a> Streams<'a> {
    pub fn begin(permit: &Permit<'a>) -> Self {
        let tool = permit.tool();
        let retry = tool.retry.as_ref();
        let may_repeat = retry.is_some_and(|retry| permit.run().attempts < retry.attempts);
        let is_buffering = may_repeat
            && permit.reader().is_some()
            && matches!(
                permit.frontend().reading,
                OutputMode::Streamed { is_apart: true, .. }
            );
        if is_buffering {
            *permit.tree().stdout_buffer.lock() = StdoutBuffer::buffering();
        }

        let mut start = None;
        if permit.has_own_input() {
            let input = &permit.tree().input;
            let mut needs_mark = may_repeat;
            // A run that has had input cannot make the next one up to date.
            if tool.flow.has_files() {
                match input.state() {
                    InputState::Waiting => permit.record().set_checkpoint(INPUT_WAS_WAITING, &true),
                    InputState::Open => needs_mark = true,
                    InputState::Empty => {}
                }
            }
            if needs_mark {
                start = input.mark(may_repeat);
            }
        }
        Self {
            start,
            is_buffering,
        }
    }

    /// Makes the streams ready for another attempt, and returns whether output was dropped. The error says why no
    /// attempt can follow.
    pub fn rewind(&self, permit: &Permit) -> Result<bool, String> {
        let lost = |why: &str| format!("its standard input cannot be given again: {why}");
        if matches!(permit.record().checkpoint(INPUT_WAS_READ), Ok(Some(true))) {
            return Err(lost("it was read before the run parked"));
        }
        let mut stdout_buffer = permit.tree().stdout_buffer.lock();
        if self.is_buffering
            && let Some(why) = &stdout_buffer.overflow
        {
            return Err(format!("its output could not be held back: {why}"));
        }
        if let Some(start) = &self.start {
            start.rewind().map_err(|why| lost(&why))?;
        }
        if !self.is_buffering {
            return Ok(false);
        }
        let dropped = std::mem::take(&mut *stdout_buffer);
        Ok(!dropped.is_empty())
    }

    /// Ends an attempt that no other follows for now, and sends on its buffered output.
    pub fn end(self, permit: &Permit) -> Result<()> {
        if self.start.is_some_and(|start| start.has_moved()) {
            permit.record().set_checkpoint(INPUT_WAS_READ, &true);
        }
        if !self.is_buffering {
            return Ok(());
        }
        let stdout_buffer = std::mem::take(&mut *permit.tree().stdout_buffer.lock());
        stdout_buffer.release(permit.frontend())
    }
}
