//! What a route says of itself, and the messages that it gets from a run.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use serde_json::Value;

use super::sources::Footprint;
use crate::domain::{Approval, Name, Run, RunId, Step, StepList, Stream};
use crate::error::{Error, Result};
use crate::events::glob::File;
use crate::stop::{POLL_INTERVAL, Stop};

#[derive(Clone, Copy)]
pub struct Frontend<'a> {
    pub reading: Reading<'a>,
    /// A person or a script started the run from a shell, so commands get its input and terminal.
    pub is_by_hand: bool,
    /// Fires when the scheduler or server that runs a job gives up on it, which no person chose for that run.
    pub shutdown: Option<&'a Stop>,
    /// Called on any of the tree's threads. It must not wait for a reader.
    pub listener: &'a (dyn Fn(Update) + Sync),
    /// Waits up to the given time while whoever reads that stream of the route is behind. Says whether they have caught up.
    pub await_reader: fn(Stream, Duration) -> bool,
}

/// How the caller takes the root's output.
#[derive(Debug, Clone, Copy)]
pub enum Reading<'a> {
    /// A command's text is sent as it comes, until the route cancels `reader`. Any other output is returned whole.
    Streamed { reader: &'a Stop },
    /// Returned whole, or the run fails.
    Whole,
    /// Nobody reads it but the history, which may cut it.
    Recorded,
}

/// Secrets are masked in all of these, but for the root's streamed standard output.
pub enum Update<'a> {
    /// A run was announced, or its status changed. The change is stored already.
    Changed(&'a Run),
    /// An attempt or a request to a model failed, and the next follows after `delay`.
    Retrying {
        run: &'a Run,
        error: &'a Error,
        delay: Duration,
    },
    /// Any command's standard error, and the root's standard output when that is streamed.
    Output { stream: Stream, bytes: &'a [u8] },
    /// A step's standard output, for a person or a CI log.
    StepOutput(&'a [u8]),
    /// The root's result is what `StepOutput` has shown.
    ResultShown,
    /// A run is about to start these steps.
    Planned {
        caller: RunId,
        list: StepList,
        steps: &'a [&'a Step],
    },
    /// A run waits for a lock. The text says who has that.
    Waiting(&'a Run, &'a str),
    /// Whether all that the tree does now is wait for locks, so that it needs no place.
    Idle(bool),
    /// A tool's globs, and its sources as it found them.
    Sources(&'a Footprint, &'a [File]),
    /// The next piece of what the root's model is writing. It need not become the output: the model may go on to call
    /// a tool, or break off. `None` ends a reply.
    Writing(Option<&'a str>),
    /// A command is about to use the terminal.
    TerminalLent,
    /// That command has ended.
    TerminalReturned,
    /// Send a person's answer. With nobody to ask, drop it.
    Question(&'a Question<'a>, Sender<bool>),
    /// The same for calls that a model made together. Send an answer for each.
    Questions(&'a Questions<'a>, Sender<Vec<Answer>>),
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
    /// When this fires, no answer is wanted any more.
    pub stop: &'a Stop,
}

impl Frontend<'_> {
    /// Nobody watches, and nobody takes the output.
    pub const UNATTENDED: Frontend<'static> = Frontend {
        reading: Reading::Recorded,
        is_by_hand: false,
        shutdown: None,
        listener: &|_| (),
        await_reader: |_, _| true,
    };

    pub(super) fn send(&self, update: Update) {
        (self.listener)(update);
    }

    /// `None` when there is nobody to ask.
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
