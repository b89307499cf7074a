//! `tools daemon`, the scheduler that keeps running.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::heartbeat::{self, SchedulerKind};
use super::scanner::FileScanner;
use super::{ledger, tick};
use crate::domain::{Kind, Name, Problem, Span, SyncChange};
use crate::error::Result;
use crate::heap::return_free_memory;
use crate::pipeline;
use crate::queue::{Notice, Observer, Producer, Shutdown, Worker, WorkerRole};
use crate::workspace::Session;

pub const DEFAULT_GRACE: Span = Span::seconds(10);

struct Daemon<'a> {
    observer: Observer<'a>,
    scanner: FileScanner<'a>,
    /// The triggers' versions, and below them the problems, as they were last reported to the observer.
    triggers: BTreeMap<Name, String>,
    problems: Vec<Problem>,
    last_upkeep: Option<Instant>,
}

/// Returns once `shutdown` has asked it to and its runs have ended. It fails when it cannot start, and
/// when its state has been moved or replaced.
pub fn run(session: &Session, shutdown: &Shutdown, observer: Observer) -> Result<()> {
    session.sync_kinds(&[Kind::Trigger])?;
    let triggers = session.store.trigger_versions()?;
    let scanner = FileScanner::new(observer);
    observer(Notice::Started(triggers.len()));
    let mut daemon = Daemon {
        observer,
        scanner,
        triggers,
        problems: Vec::new(),
        last_upkeep: None,
    };
    let observer = &|notice: Notice| {
        if let Notice::Stopping(_) = notice {
            heartbeat::retire_daemon(&session.workspace);
        }
        observer(notice);
    };
    Worker {
        session,
        role: WorkerRole::Scheduler,
        shutdown,
        observer,
    }
    .work(&mut daemon)
}

impl Producer for Daemon<'_> {
    fn pass(&mut self, session: &Session) -> Result<Option<Duration>> {
        let until_next = ledger::queue_due_now(session, self.observer)?;
        self.scanner.collect();
        self.scanner.scan_if_due(session);
        self.report_changes(session)?;
        if self
            .last_upkeep
            .is_none_or(|last| last.elapsed() >= heartbeat::INTERVAL)
        {
            heartbeat::beat(&session.workspace, SchedulerKind::Daemon)?;
            pipeline::apply_retention(session)?;
            session.store.sum_some_hours();
            session.store.expire_tallies()?;
            return_free_memory();
            self.last_upkeep = Some(Instant::now());
        }
        Ok(until_next)
    }

    fn is_done(&mut self, _: &Session) -> bool {
        false
    }
}

impl Daemon<'_> {
    fn report_changes(&mut self, session: &Session) -> Result<()> {
        let observer = self.observer;
        let current = session.store.trigger_versions()?;
        for (name, version) in &current {
            match self.triggers.get(name) {
                None => observer(Notice::Trigger(name, SyncChange::Added)),
                Some(known) if known != version => {
                    observer(Notice::Trigger(name, SyncChange::Changed))
                }
                Some(_) => {}
            }
        }
        for name in self.triggers.keys() {
            if !current.contains_key(name) {
                observer(Notice::Trigger(name, SyncChange::Removed));
            }
        }
        self.triggers = current;

        let problems = tick::problems(session)?;
        for problem in &problems {
            if !self.problems.contains(problem) {
                observer(Notice::Broken(problem));
            }
        }
        self.problems = problems;
        Ok(())
    }
}
