//! Starting programs, reading what they write, and ending them.

mod apart;
mod child;
mod descriptors;
mod disposition;
mod group;
mod init;
mod input;
mod input_level;
mod inquiry;
mod launch;
mod memory;
mod pipes;
mod pty;
mod service;
mod supervise;
mod suspend;
pub mod syntax;
mod table;
mod terminal;

use std::ops::ControlFlow;
use std::time::Duration;

pub use apart::start_self_apart;
pub use descriptors::commands_at_once;
pub use group::{Group, end_abandoned};
pub use init::stand_in_as_init;
pub use input::{InputState, Mark as InputMark, OwnInput};
pub use input_level::InputLevel;
pub use inquiry::Inquiry;
pub use launch::{
    Launch, Screens, Stdin, Terminal, command, find_program, helper, search as find_program_on,
};
pub use memory::return_free_memory;
pub use service::Service;
pub use supervise::run;
pub use terminal::{die_of_interrupt, has_typeahead, holds_terminal};

use crate::domain::{RunId, Stream};
use crate::surroundings::Surroundings;

/// Marks every process of a run, so that they can be found after leaving its group or losing their owner.
pub const TAG_VARIABLE: &str = "TOOLS_RUN_ID";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// Told what a running command does, on the thread that called `run`.
pub trait Watcher {
    /// Called once, if the command outlives the first `POLL_INTERVAL`. A shorter one is not worth looking up.
    fn lasts(&mut self, group: &Group);

    /// `Break` closes that pipe, so the command sees SIGPIPE as it would in a shell.
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()>;

    /// Waits up to `patience` until more output is wanted, and says whether it is. Until then the command's pipes fill up.
    fn await_room(&mut self, patience: Duration) -> bool;

    /// Called about every `POLL_INTERVAL`, with or without output.
    fn idle(&mut self);
}

/// The run whose command started this process, if one did.
pub fn enclosing_run(surroundings: &Surroundings) -> Option<RunId> {
    surroundings.variable(TAG_VARIABLE)?.parse().ok()
}
