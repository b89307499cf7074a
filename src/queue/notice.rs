//! What a worker tells whoever started it.

use std::collections::BTreeSet;

use super::days::DayOrSlot;
use crate::domain::{Name, Problem, Run, SyncChange};
use crate::error::Error;
use crate::store::Slot;

pub enum Notice<'a> {
    /// The daemon has read its triggers; the number is how many there are.
    Started(usize),
    /// The worker claims nothing more; the number is how many runs it waits for.
    Stopping(usize),
    /// All the jobs of a worker that takes only its own are waiting for locks.
    Idle,
    Trigger(&'a Name, SyncChange),
    /// An error in a file, whose last good definition stays in use.
    Broken(&'a Problem),
    /// A job's run has a new status.
    Run(&'a Run),
    /// A call of a job's run has a new status.
    Call(&'a Run),
    /// A trigger's run that was ended from outside: its process had died, or its approval expired.
    Recovered(&'a Run),
    NotRun(&'a Slot),
    Handled(&'a Handled),
    /// A backfill's day or slot with its run, or with `None` if another run has completed it meanwhile.
    Backfilled(DayOrSlot, Option<&'a Run>),
    /// A watched file that fires nothing.
    PassedOver(&'a Error),
    /// An error of the worker itself, which carries on.
    Fault(&'a Error),
}

/// Receives a worker's notices, from several threads.
pub type Observer<'a> = &'a (dyn Fn(Notice) + Sync);

/// What came of an event at one trigger.
#[derive(Debug, Clone)]
pub struct Handled {
    /// The id of the handler's job, which gives its order in the queue.
    pub position: i64,
    pub event: String,
    pub trigger: Name,
    pub handling: Handling,
}

#[derive(Debug, Clone)]
pub enum Handling {
    Ran(Box<Run>),
    /// The trigger or its tool was switched off.
    Passed(String),
    /// A chain of events was cut here.
    Cut(Error),
}

impl Handled {
    pub fn is_success(&self) -> bool {
        match &self.handling {
            Handling::Ran(run) => run.status().is_success(),
            Handling::Passed(_) => true,
            Handling::Cut(_) => false,
        }
    }
}

/// The faults that the last check found, so that a lasting one is reported only once.
#[derive(Default)]
pub struct ReportedFaults(BTreeSet<String>);

impl ReportedFaults {
    pub fn report_new(&mut self, faults: impl IntoIterator<Item = Error>, observer: Observer) {
        let before = std::mem::take(&mut self.0);
        for fault in faults {
            if self.0.insert(fault.message.clone()) && !before.contains(&fault.message) {
                observer(Notice::Fault(&fault));
            }
        }
    }
}
