//! The scheduler that cron starts: fire what is due, and wait for it.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::heartbeat::{self, Beat, SchedulerKind};
use super::scanner::FileScanner;
use super::{alerts, ledger};
use crate::domain::{Kind, Name, Object, Problem};
use crate::error::Result;
use crate::queue::{Duty, Firing, Observer, Producer, Shutdown, Worker, disabled_tool};
use crate::stop::Stop;
use crate::store::{Slot, SlotState, Transaction};
use crate::workspace::Session;
use crate::{limits, pipeline};

/// How long another scheduler's sign of life is trusted: past cron's next minute.
const RELIEF: Duration = Duration::from_secs(75);

struct Tick<'a> {
    observer: Observer<'a>,
    /// A tick that a person typed is no sign that schedules are looked after.
    is_by_hand: bool,
    scanner: FileScanner<'a>,
    /// It does not end before a look for files that begins at this time or later.
    owes_look: Option<Instant>,
    has_looked: bool,
    /// The latest sign of life from any scheduler, and when it was noticed. Absent before the first pass.
    last_beat: Option<(Option<Beat>, Instant)>,
    is_relieved: bool,
}

pub fn run(session: &Session, stop: &Stop, is_by_hand: bool, observer: Observer) -> Result<()> {
    let (scanner, owes_look) = (FileScanner::new(observer), Some(Instant::now()));
    let mut tick = Tick {
        observer,
        is_by_hand,
        scanner,
        owes_look,
        has_looked: false,
        last_beat: None,
        is_relieved: false,
    };
    tick.beat(session)?;
    tick.last_beat = None;
    Worker {
        session,
        duty: Duty::Scheduler,
        shutdown: &Shutdown::at_once(stop),
        observer,
    }
    .work(&mut tick)?;
    session.store.expire_tallies()?;
    session.store.sum_some_hours();
    pipeline::apply_retention(session)
}

impl Producer for Tick<'_> {
    /// While it waits for a run it goes on planning, as some crons start no second tick meanwhile. Once it
    /// sees that another scheduler does, it leaves that to them, so that it ends and its mail goes out.
    fn pass(&mut self, session: &Session) -> Result<Option<Duration>> {
        let latest = heartbeat::last(&session.workspace);
        match self.last_beat {
            // What is queued already goes before the look for files.
            None => self.last_beat = Some((latest, Instant::now())),
            Some((known, noticed)) => {
                if latest != known {
                    (self.last_beat, self.is_relieved) = (Some((latest, Instant::now())), true);
                } else if noticed.elapsed()
                    >= if self.is_relieved {
                        RELIEF
                    } else {
                        heartbeat::INTERVAL
                    }
                {
                    self.beat(session)?;
                }
                self.see_to_files(session);
                if self.is_relieved {
                    return Ok(None);
                }
                self.scanner.look_if_due(session);
            }
        }
        ledger::queue_due_now(session, self.observer)
    }

    fn is_done(&mut self, session: &Session) -> bool {
        self.see_to_files(session);
        // A run that has just been skipped for a lock is told of now. The next pass reports a fault here.
        let _ = alerts::raise(session);
        self.owes_look.is_none() && !self.scanner.is_looking()
    }
}

impl Tick<'_> {
    fn beat(&mut self, session: &Session) -> Result<()> {
        if !self.is_by_hand {
            heartbeat::beat(&session.workspace, SchedulerKind::Tick)?;
        }
        (self.last_beat, self.is_relieved) = (
            Some((heartbeat::last(&session.workspace), Instant::now())),
            false,
        );
        Ok(())
    }

    /// A file that was written a moment ago gets one second look, rather than a wait for the next tick.
    fn see_to_files(&mut self, session: &Session) {
        if let Some(look) = self
            .scanner
            .collect()
            .filter(|look| self.owes_look.is_some_and(|time| look.began >= time))
        {
            let is_first = !std::mem::replace(&mut self.has_looked, true);
            self.owes_look = (is_first && look.has_unsettled)
                .then(|| Instant::now() + limits::FILE_SETTLING.duration());
        }
        if self.owes_look.is_some_and(|time| Instant::now() >= time) {
            self.scanner.look(session);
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
pub struct Rehearsed {
    #[serde(flatten)]
    pub slot: Slot,
    pub tool_name: Name,
    pub scope: Option<Object>,
    /// Why its run would fail before it started.
    pub error: Option<String>,
}

/// Call it within `Store::rehearse`, which takes back its claims and the time at which triggers were first seen.
pub fn rehearse(tx: &Transaction, session: &Session) -> Result<Vec<Rehearsed>> {
    let store = &session.store;
    session.sync_kinds(&[Kind::Trigger])?;
    pipeline::recover_jobs(tx)?;
    let mut slots = ledger::queue_due(session, store.now())?;
    slots.retain(|slot| slot.state != SlotState::Waiting);
    slots.extend(store.waiting_slots()?);
    slots.sort_by_key(|slot| (slot.scheduled_for, slot.trigger_name.clone()));
    let mut rehearsed = Vec::new();
    for mut slot in slots {
        let Some(trigger) = store
            .trigger(&slot.trigger_name)?
            .map(|entry| entry.definition)
            .filter(|it| it.enabled)
        else {
            continue;
        };
        if let Some(reason) =
            disabled_tool(session, &trigger).filter(|_| slot.state == SlotState::Waiting)
        {
            (slot.state, slot.reason) = (SlotState::Skipped, Some(reason));
        }
        let input = (slot.state == SlotState::Waiting)
            .then(|| Firing::Slot(slot.scheduled_for).rehearse(session, &trigger))
            .transpose();
        let error = input.as_ref().err().map(|error| error.message.clone());
        rehearsed.push(Rehearsed {
            slot,
            tool_name: trigger.invokes,
            scope: input.ok().flatten(),
            error,
        });
    }
    Ok(rehearsed)
}
