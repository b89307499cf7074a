//! The scheduler that cron starts: fire what is due, and wait for it.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::heartbeat::{self, Heartbeat, SchedulerKind};
use super::scanner::FileScanner;
use super::{alerts, ledger};
use crate::domain::{Kind, Name, Object, Problem};
use crate::error::Result;
use crate::queue::{Firing, Observer, Producer, Shutdown, Worker, WorkerRole, disabled_tool};
use crate::stop::Stop;
use crate::store::{Slot, SlotState, Transaction};
use crate::workspace::Session;
use crate::{limits, pipeline};

/// How long another scheduler's sign of life is trusted. This reaches past cron's next minute.
const RELIEF: Duration = Duration::from_secs(75);

struct Tick<'a> {
    observer: Observer<'a>,
    /// A tick that a person typed is no sign that schedules are looked after.
    is_by_hand: bool,
    scanner: FileScanner<'a>,
    /// The tick does not end before a scan for files that begins at this time or later.
    owes_scan: Option<Instant>,
    has_scanned: bool,
    /// The latest sign of life from any scheduler, and when it was noticed. Absent before the first pass.
    last_beat: Option<(Option<Heartbeat>, Instant)>,
    /// Another scheduler has shown a sign of life, so this one plans no more.
    is_relieved: bool,
}

pub fn run(session: &Session, stop: &Stop, is_by_hand: bool, observer: Observer) -> Result<()> {
    let mut tick = Tick {
        observer,
        is_by_hand,
        scanner: FileScanner::new(observer),
        owes_scan: Some(Instant::now()),
        has_scanned: false,
        last_beat: None,
        is_relieved: false,
    };
    tick.beat(session)?;
    tick.last_beat = None;
    Worker {
        session,
        role: WorkerRole::Scheduler,
        shutdown: &Shutdown::at_once(stop),
        observer,
    }
    .work(&mut tick)?;
    session.store.expire_tallies()?;
    session.store.sum_some_hours();
    pipeline::apply_retention(session)
}

impl Producer for Tick<'_> {
    /// While a tick waits for a run it goes on planning, as some crons start no second tick meanwhile. Once it
    /// sees that another scheduler does, it leaves that to them, so that it ends and its mail goes out.
    fn pass(&mut self, session: &Session) -> Result<Option<Duration>> {
        let latest = heartbeat::last(&session.workspace);
        match self.last_beat {
            // On the first pass, what is queued already goes before the scan for files.
            None => self.last_beat = Some((latest, Instant::now())),
            Some((known, noticed)) => {
                let patience = if self.is_relieved {
                    RELIEF
                } else {
                    heartbeat::INTERVAL
                };
                if latest != known {
                    self.last_beat = Some((latest, Instant::now()));
                    self.is_relieved = true;
                } else if noticed.elapsed() >= patience {
                    self.beat(session)?;
                }
                self.scan_files(session);
                if self.is_relieved {
                    return Ok(None);
                }
                self.scanner.scan_if_due(session);
            }
        }
        ledger::queue_due_now(session, self.observer)
    }

    fn is_done(&mut self, session: &Session) -> bool {
        self.scan_files(session);
        // This raises the alert for a run that has just been skipped for a lock. If it fails, the next pass reports
        // that.
        let _ = alerts::raise(session);
        self.owes_scan.is_none() && !self.scanner.is_scanning()
    }
}

impl Tick<'_> {
    fn beat(&mut self, session: &Session) -> Result<()> {
        if !self.is_by_hand {
            heartbeat::beat(&session.workspace, SchedulerKind::Tick)?;
        }
        self.last_beat = Some((heartbeat::last(&session.workspace), Instant::now()));
        self.is_relieved = false;
        Ok(())
    }

    /// Collects a scan that has ended, and starts one that is owed. A file that was written a moment ago gets one more
    /// scan, so that it need not wait for the next tick.
    fn scan_files(&mut self, session: &Session) {
        if let Some(scan) = self.scanner.collect()
            && self.owes_scan.is_some_and(|time| scan.began >= time)
        {
            self.owes_scan = if scan.has_unsettled && !self.has_scanned {
                Some(Instant::now() + limits::FILE_SETTLING.duration())
            } else {
                None
            };
            self.has_scanned = true;
        }
        if self.owes_scan.is_some_and(|time| Instant::now() >= time) {
            self.scanner.start_scan(session);
        }
    }
}

/// The errors in trigger files, and in those tool files that something has had reason to read.
pub fn problems(session: &Session) -> Result<Vec<Problem>> {
    if !session.store.problems(Kind::Tool)?.is_empty() {
        session.sync_kinds(&[Kind::Tool])?;
    }
    Ok([
        session.store.problems(Kind::Trigger)?,
        session.store.problems(Kind::Tool)?,
    ]
    .concat())
}

/// What a tick would do about one slot, or one stretch that it would give up.
#[derive(Debug, Serialize)]
pub struct DryRunSlot {
    #[serde(flatten)]
    pub slot: Slot,
    pub tool_name: Name,
    pub scope: Option<Object>,
    /// Why the slot's run would fail before it started.
    pub error: Option<String>,
}

/// What a tick would do now. Call it within `Store::with_rollback`, which takes back its claims and the time at which
/// triggers were first seen.
pub fn dry_run_slots(tx: &Transaction, session: &Session) -> Result<Vec<DryRunSlot>> {
    let store = &session.store;
    session.sync_kinds(&[Kind::Trigger])?;
    pipeline::recover_jobs(tx)?;
    let mut slots = ledger::queue_due(session, store.now())?;
    slots.retain(|slot| slot.state != SlotState::Waiting);
    slots.extend(store.waiting_slots()?);
    slots.sort_by_key(|slot| (slot.scheduled_for, slot.trigger_name.clone()));
    let mut listed = Vec::new();
    for mut slot in slots {
        let trigger = match store.trigger(&slot.trigger_name)? {
            Some(entry) if entry.definition.enabled => entry.definition,
            _ => continue,
        };
        if let Some(reason) = disabled_tool(session, &trigger)
            && slot.state == SlotState::Waiting
        {
            slot.state = SlotState::Skipped;
            slot.reason = Some(reason);
        }

        let mut scope = None;
        let mut error = None;
        if slot.state == SlotState::Waiting {
            match Firing::Slot(slot.scheduled_for).preview_input(session, &trigger) {
                Ok(input) => scope = Some(input),
                Err(fault) => error = Some(fault.message),
            }
        }
        listed.push(DryRunSlot {
            slot,
            tool_name: trigger.invokes,
            scope,
            error,
        });
    }
    Ok(listed)
}
