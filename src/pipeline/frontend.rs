//! How a route (the command line, the API, MCP or the queue) describes itself to the pipeline, and the updates that it
//! gets from a run.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use serde_json::Value;

use super::sources::ToolGlobs;
use crate::domain::{Approval, Name, Run, RunId, Status, Step, StepList, Stream};
use crate::error::{Error, Result};
use crate::events::glob::File;
use crate::process::TerminalStreams;
use crate::stop::{POLL_INTERVAL, Stop};

#[derive(Clone, Copy)]
pub struct Frontend<'a> {
    pub reading: OutputMode<'a>,
    /// A person or a script started the run from a shell, so commands get its input and terminal.
    pub is_by_hand: bool,
    /// Which of the route's streams are terminals.
    pub terminal_streams: TerminalStreams,
    /// Fires when the scheduler or server that runs a job gives up on it, which no person chose for that run.
    pub shutdown: Option<&'a Stop>,
    /// Gets each update, on any of the tree's threads. It must not wait for a reader.
    pub listener: &'a (dyn Fn(Update) + Sync),
    /// Waits up to the given time while the reader of that stream of the route is behind. Returns whether the reader
    /// has caught up.
    pub await_reader: fn(Stream, Duration) -> bool,
}

/// How the caller takes the root's output.
#[derive(Debug, Clone, Copy)]
pub enum OutputMode<'a> {
    /// A command's text is sent as it comes, until the route cancels `reader`. Any other output is returned whole.
    /// `is_apart` says that it goes to a file or a pipe of its own, where nothing would mark the end of a failed attempt.
    Streamed { reader: &'a Stop, is_apart: bool },
    /// The output is returned whole, or the run fails.
    Whole,
    /// The output goes only to the history, which may cut it.
    Recorded,
}

/// What a tree tells its route as it runs. Secrets are masked in all of these, but for the root's streamed standard
/// output.
pub enum Update<'a> {
    /// A run was announced, or its status changed. The change is stored already.
    Changed(&'a Run),
    /// An attempt or a request to a model failed, and the next follows after `delay`.
    Retrying {
        run: &'a Run,
        error: &'a Error,
        delay: Duration,
        /// What the attempt wrote has been kept from standard output.
        is_output_dropped: bool,
    },
    /// The root's standard output when that is streamed, or a warning.
    Output {
        stream: Stream,
        bytes: &'a [u8],
    },
    /// A command is about to start.
    CommandStarts(&'a CommandStart<'a>),
    /// A command's standard error, or a step's standard output, for a person or a CI log.
    Echo {
        run_id: RunId,
        stream: Stream,
        bytes: &'a [u8],
    },
    /// The line that a command is redrawing, if it runs beside others. Empty once the redrawing has ended.
    Progress(RunId, &'a str),
    /// A command is still running. This comes many times a second.
    CommandRuns(RunId),
    /// A command's exit code, which is not stored yet.
    CommandExited(i32),
    CommandEnded(RunId, Status),
    /// The root's result is what `Echo` has shown.
    ResultShown,
    /// A run is about to start these steps.
    Planned {
        caller: RunId,
        list: StepList,
        steps: &'a [&'a Step],
    },
    /// A run waits for a lock, or for its command to clean up. The text says which.
    Waiting(&'a Run, &'a str),
    /// Whether all that the tree does now is wait for locks, so that its worker or server may start other work.
    Idle(bool),
    /// A tool's globs, and its sources as it found them.
    Sources(&'a ToolGlobs, &'a [File]),
    /// The next piece of what the root's model is writing. It need not become the output: the model may go on to call
    /// a tool, or break off. `None` ends a reply.
    Writing(Option<&'a str>),
    /// Asks whether a call may run. Send a person's answer, or drop the sender if there is nobody to ask.
    Question(&'a Question<'a>, Sender<bool>),
    /// The same for calls that a model made together. Send an answer for each.
    Questions(&'a Questions<'a>, Sender<Vec<Answer>>),
}

/// A command that is about to start.
pub struct CommandStart<'a> {
    pub run: &'a Run,
    /// The command is a step, a dependency or a clean-up whose output is shown.
    pub is_step: bool,
    /// The command has the terminal, if there is one.
    pub is_alone: bool,
    /// The command writes to the terminal itself.
    pub is_interactive: bool,
}

pub struct Questions<'a> {
    /// What the model wrote beside its calls.
    pub said: &'a str,
    pub calls: Vec<Question<'a>>,
}

#[derive(Debug, Clone)]
pub enum Answer {
    Yes,
    No { reason: Option<String> },
}

pub struct Question<'a> {
    pub tool: &'a Name,
    /// `Confirm` or `Admin`. For `Admin` the person must type the tool's name.
    pub policy: Approval,
    /// The exact input and what would run.
    pub preview: &'a Value,
    /// When this fires, the answer is no longer wanted.
    pub stop: &'a Stop,
}

impl Frontend<'_> {
    /// Nobody watches, and nobody takes the output.
    pub const UNATTENDED: Frontend<'static> = Frontend {
        reading: OutputMode::Recorded,
        is_by_hand: false,
        terminal_streams: TerminalStreams::NONE,
        shutdown: None,
        listener: &|_| (),
        await_reader: |_, _| true,
    };

    pub(super) fn send(&self, update: Update) {
        (self.listener)(update);
    }

    /// Returns whether a person agreed, or `None` when there is nobody to ask.
    pub(super) fn ask(&self, question: &Question) -> Result<Option<bool>> {
        self.await_answer(question.stop, |sender| Update::Question(question, sender))
    }

    pub(super) fn await_answer<'a, T>(
        &self,
        stop: &Stop,
        question: impl FnOnce(Sender<T>) -> Update<'a>,
    ) -> Result<Option<T>> {
        let (sender, answer) = mpsc::channel();
        self.send(question(sender));
        loop {
            let answer = answer.recv_timeout(POLL_INTERVAL);
            stop.check()?;
            if !matches!(answer, Err(RecvTimeoutError::Timeout)) {
                return Ok(answer.ok());
            }
        }
    }
}
