//! What a route offers a run: someone to tell, perhaps someone to ask, perhaps a terminal.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::Value;

use crate::domain::{Approval, Name, Run, Stream};
use crate::error::{Error, Result};
use crate::stop::Stop;

/// How the caller takes the root's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// A command's text goes to `Frontend::output` as it comes; any other output is returned whole.
    Streamed,
    /// Returned whole, or the run fails.
    Whole,
    /// Nobody reads it but the history, which may cut it.
    Recorded,
}

pub struct Question<'a> {
    pub tool: &'a Name,
    /// `Confirm` or `Admin`. For `Admin` the person must type the tool's name.
    pub policy: Approval,
    /// The exact input and what would run.
    pub preview: &'a Value,
}

/// Every method is called on the thread that runs the tree.
pub trait Frontend {
    /// A run was announced, or its status changed. The change is stored already.
    fn changed(&self, _run: &Run) {}

    /// An attempt failed, and the next follows after `delay`.
    fn retrying(&self, _run: &Run, _error: &Error, _delay: Duration) {}

    fn delivery(&self) -> Delivery {
        Delivery::Recorded
    }

    /// Whether a person or a script started this from a shell, so that commands get its input and terminal.
    fn is_by_hand(&self) -> bool {
        false
    }

    /// The answer of a person at a terminal, or `None` when there is nobody to ask.
    fn ask(&self, _question: &Question, _stop: &Stop) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Any command's standard error, and the root's standard output when that is streamed.
    fn output(&self, _stream: Stream, _bytes: &[u8]) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// A command is about to use the terminal (true), or has finished with it.
    fn lend_terminal(&self, _is_lent: bool) {}
}

/// Nobody watches, and nobody takes the output.
pub struct Unattended;

impl Frontend for Unattended {}
