//! One pass of the scheduler: fire what is due, and wait for it.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::notice::{Notice, Observer, Relay};
use super::pool::Pool;
use super::{claim, turn};
use crate::domain::{Kind, Name, Object, Problem};
use crate::error::{Context, Result};
use crate::events::{Dispatcher, Firing, disabled_tool};
use crate::stop::Stop;
use crate::store::{Slot, SlotState};
use crate::workspace::{Session, Workspace};
use crate::{clock, limits, pipeline};

/// How old the view of the trigger files may be when a slot that has waited is started.
pub(super) const FRESHNESS: Duration = Duration::from_secs(1);

pub fn run(session: &Session, stop: &Stop, observer: Observer) -> Result<()> {
    session.sync_kinds(&[Kind::Trigger])?;
    std::thread::scope(|scope| {
        let mut pool = Pool::new(scope, stop, observer);
        pool.claim(session)?;
        pool.fill(session)?;
        let workspace = session.workspace.clone();
        let events = move || {
            handle_events(workspace, stop, observer).unwrap_or_else(|error| observer(Notice::Fault(&error)))
        };
        let thread = std::thread::Builder::new().stack_size(limits::RUN_STACK_BYTES);
        thread.spawn_scoped(scope, events).context(|| "cannot handle events".into())?;
        let mut synced = Instant::now();
        while pool.running() > 0 {
            if pool.wait(Duration::MAX) && stop.check().is_ok() {
                if synced.elapsed() > FRESHNESS {
                    session.sync_kinds(&[Kind::Trigger])?;
                    synced = Instant::now();
                }
                pool.fill(session)?;
            }
        }
        pipeline::apply_retention(session)
    })
}

/// A file that was written a moment ago gets one second look, rather than a wait for the next tick.
fn handle_events(workspace: Workspace, stop: &Stop, observer: Observer) -> Result<()> {
    let dispatcher = Dispatcher { session: &Session::open(workspace)?, stop, frontend: &Relay(observer) };
    let mut handled = dispatcher.pick_up()?;
    let (scan, of_files) = dispatcher.watch()?;
    handled.extend(of_files);
    if scan.has_unsettled && stop.sleep(limits::FILE_SETTLING.duration()).is_ok() {
        handled.extend(dispatcher.watch()?.1);
    }
    scan.faults.iter().for_each(|fault| observer(Notice::Fault(fault)));
    handled.iter().for_each(|handled| observer(Notice::Handled(handled)));
    Ok(())
}

/// The errors in trigger files, and in those tool files that something has had reason to read.
pub fn problems(session: &Session) -> Result<Vec<Problem>> {
    if !session.store.problems(Kind::Tool)?.is_empty() {
        session.sync_kinds(&[Kind::Tool])?;
    }
    Ok([session.store.problems(Kind::Trigger)?, session.store.problems(Kind::Tool)?].concat())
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
pub fn rehearse(session: &Session) -> Result<Vec<Rehearsed>> {
    let store = &session.store;
    session.sync_kinds(&[Kind::Trigger])?;
    turn::release_abandoned(store)?;
    let mut slots = claim::claim_due(store, session.workspace.zone, clock::now())?;
    slots.retain(|slot| slot.state != SlotState::Waiting);
    slots.extend(store.open_slots()?.into_iter().filter(|slot| slot.state == SlotState::Waiting));
    slots.sort_by_key(|slot| (slot.scheduled_for, slot.trigger_name.clone()));
    let mut rehearsed = Vec::new();
    for mut slot in slots {
        let Some(trigger) =
            store.trigger(&slot.trigger_name)?.map(|entry| entry.definition).filter(|it| it.enabled)
        else {
            continue;
        };
        if let Some(reason) = disabled_tool(session, &trigger).filter(|_| slot.state == SlotState::Waiting) {
            (slot.state, slot.reason) = (SlotState::Skipped, Some(reason));
        }
        let input = (slot.state == SlotState::Waiting)
            .then(|| Firing::Slot(slot.scheduled_for).rehearse(session, &trigger))
            .transpose();
        let error = input.as_ref().err().map(|error| error.message.clone());
        rehearsed.push(Rehearsed { slot, tool_name: trigger.invokes, scope: input.ok().flatten(), error });
    }
    Ok(rehearsed)
}
