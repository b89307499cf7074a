//! The scheduler that stays.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::heartbeat::{self, SchedulerKind};
use super::scanner::FileScanner;
use super::{ledger, tick};
use crate::domain::{Kind, Name, Problem, Span, SyncChange};
use crate::error::Result;
use crate::pipeline;
use crate::process::return_free_memory;
use crate::queue::{Duty, Notice, Observer, Producer, Shutdown, Worker};
use crate::workspace::Session;

pub const DEFAULT_GRACE: Span = Span::seconds(10);

struct Daemon<'a> {
    observer: Observer<'a>,
    scanner: FileScanner<'a>,
    /// These two as they have been told.
    triggers: BTreeMap<Name, String>,
    problems: Vec<Problem>,
    last_upkeep: Option<Instant>,
}

/// Returns once `shutdown` has asked it to and its runs have ended. It fails when it cannot start, and
/// when its state has been moved or replaced.
pub fn run(session: &Session, shutdown: &Shutdown, observer: Observer) -> Result<()> {
    session.sync_kinds(&[Kind::Trigger])?;
    let (triggers, scanner) = (
        session.store.trigger_versions()?,
        FileScanner::new(observer),
    );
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
        duty: Duty::Scheduler,
        shutdown,
        observer,
    }
    .work(&mut daemon)
}

impl Producer for Daemon<'_> {
    fn pass(&mut self, session: &Session) -> Result<Option<Duration>> {
        let until_next = ledger::queue_due_now(session, self.observer)?;
        self.scanner.collect();
        self.scanner.look_if_due(session);
        self.tell_changes(session)?;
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
    fn tell_changes(&mut self, session: &Session) -> Result<()> {
        let (observer, now) = (self.observer, session.store.trigger_versions()?);
        for (name, _) in now
            .iter()
            .filter(|(name, version)| self.triggers.get(name) != Some(version))
        {
            let change = if self.triggers.contains_key(name) {
                SyncChange::Changed
            } else {
                SyncChange::Added
            };
            observer(Notice::Trigger(name, change));
        }
        for name in self.triggers.keys().filter(|name| !now.contains_key(name)) {
            observer(Notice::Trigger(name, SyncChange::Removed));
        }
        self.triggers = now;
        let before = std::mem::replace(&mut self.problems, tick::problems(session)?);
        self.problems
            .iter()
            .filter(|problem| !before.contains(problem))
            .for_each(|it| observer(Notice::Broken(it)));
        Ok(())
    }
}
