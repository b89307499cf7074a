//! What a scheduler tells whoever started it.

use crate::domain::{Change, Name, Problem, Run};
use crate::error::Error;
use crate::events::Handled;
use crate::pipeline::Frontend;
use crate::store::Slot;

pub enum Notice<'a> {
    /// The daemon has read its triggers; the number is how many there are.
    Started(usize),
    /// The daemon claims nothing more; the number is how many runs it waits for.
    Stopping(usize),
    Trigger(&'a Name, Change),
    /// An error in a file, whose last good definition stays in use.
    Broken(&'a Problem),
    /// A run that a trigger started has a new status. Its calls are not told.
    Run(&'a Run),
    /// A trigger's run that the scheduler ended from outside: its process had died, or its approval expired.
    Recovered(&'a Run),
    NotRun(&'a Slot),
    Handled(&'a Handled),
    /// The scheduler's own trouble. It carries on.
    Fault(&'a Error),
}

/// Called from several threads.
pub type Observer<'a> = &'a (dyn Fn(Notice) + Sync);

/// Passes the changes of root runs to an observer.
pub struct Relay<'a>(pub Observer<'a>);

impl Frontend for Relay<'_> {
    fn changed(&self, run: &Run) {
        if run.parent_run_id.is_none() {
            self.0(Notice::Run(run));
        }
    }
}
