//! Starting programs, reading what they write, and ending them.

mod captured;
mod child;
mod descriptors;
mod detached;
mod disposition;
mod group;
mod init;
mod input;
mod input_level;
mod launch;
mod pipes;
mod program;
mod pty;
mod service;
mod supervise;
mod suspend;
pub mod syntax;
mod table;
mod terminal;
mod tty;

use std::ops::ControlFlow;
use std::time::Duration;

pub use captured::CapturedCommand;
pub use descriptors::commands_at_once;
pub use detached::start_self_detached;
pub use group::{ProcessGroup, end_abandoned};
pub use init::run_as_init;
pub use input::{InputMark, InputState, OwnInput};
pub use input_level::InputLevel;
pub use launch::{Launch, Stdin, Terminal, TerminalStreams, command};
pub use program::{find_program, find_program_on, helper};
pub use service::Service;
pub use supervise::run;
pub use terminal::die_of_interrupt;
pub use tty::{has_typeahead, holds_terminal};

use crate::domain::{RunId, Stream};
use crate::surroundings::Surroundings;

/// The variable that tags every process of a run with the run's id. By it a process can be found after it has left
/// its group, or after the `tools` that started it has died.
pub const TAG_VARIABLE: &str = "TOOLS_RUN_ID";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// Receives what a running command does, on the thread that called `run`.
pub trait Watcher {
    /// Called once, if the command outlives the first `POLL_INTERVAL`. The group of a quicker command is not worth recording.
    fn keeps_running(&mut self, group: &ProcessGroup);

    /// Receives output. `Break` closes that stream's pipe, so the command gets SIGPIPE as it would in a shell.
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()>;

    /// Waits up to `patience` until the watcher can take more output, and returns whether it can. Meanwhile nothing is
    /// read, so the command blocks once its pipes are full.
    fn await_room(&mut self, patience: Duration) -> bool;

    /// Called about every `POLL_INTERVAL`, with or without output.
    fn idle(&mut self);
}

/// The run whose command started this process, if one did.
pub fn enclosing_run(surroundings: &Surroundings) -> Option<RunId> {
    surroundings.variable(TAG_VARIABLE)?.parse().ok()
}
