//! Runs slots on threads, a limited number at once. `tick` and the daemon both work through it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};
use std::time::Duration;

use super::claim;
use super::notice::{Notice, Observer, Relay};
use super::turn::{self, Turn};
use crate::domain::{Run, Status};
use crate::error::{Context, Result};
use crate::events::{Dispatcher, Firing, disabled_tool};
use crate::pipeline::{self, Frontend};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Owner, Slot, SlotState, Store};
use crate::workspace::{Session, Workspace};
use crate::{clock, limits};

pub struct Pool<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    /// Cancels the runs.
    stop: &'env Stop,
    observer: Observer<'env>,
    running: usize,
    ended: (Sender<Option<Slot>>, Receiver<Option<Slot>>),
    /// Slots whose threads could not write their end. Left as they are, they would block their triggers.
    stranded: Vec<Slot>,
}

impl<'scope, 'env> Pool<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, stop: &'env Stop, observer: Observer<'env>) -> Self {
        Self { scope, stop, observer, running: 0, ended: mpsc::channel(), stranded: Vec::new() }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    /// Clears up after dead processes, so that their runs overlap nothing, and claims what is due.
    pub fn claim(&mut self, session: &Session) -> Result<()> {
        while let Some(slot) = self.stranded.last() {
            session.store.update_slot(&Slot { owner: Owner::NOBODY, ..slot.clone() })?;
            self.stranded.pop();
        }
        for run in pipeline::recover_trees(session)?.iter().filter(|run| run.trigger_name != Run::MANUAL) {
            (self.observer)(Notice::Recovered(run));
        }
        turn::release_abandoned(&session.store)?;
        let added = claim::claim_due(&session.store, session.workspace.zone, clock::now())?;
        added
            .iter()
            .filter(|slot| slot.state != SlotState::Waiting)
            .for_each(|slot| (self.observer)(Notice::NotRun(slot)));
        Ok(())
    }

    /// Starts the slots whose turn has come, as far as there is room.
    pub fn fill(&mut self, session: &Session) -> Result<()> {
        let most = session.workspace.settings.max_parallel.unwrap_or(limits::PARALLEL_RUNS);
        let taken = turn::take(&session.store, most.saturating_sub(self.running), clock::now())?;
        taken.given_up.iter().for_each(|slot| (self.observer)(Notice::NotRun(slot)));
        for turn in taken.turns {
            let (workspace, slot) = (session.workspace.clone(), turn.slot.clone());
            let (stop, observer, ended) = (self.stop, self.observer, self.ended.0.clone());
            let work = move || {
                let mut ending = Ending { slot: Some(turn.slot.clone()), ended };
                if let Err(error) = run(workspace, &turn, &mut ending.slot, stop, observer) {
                    observer(Notice::Fault(&error.within(&turn.trigger.name)));
                }
            };
            match Builder::new()
                .stack_size(limits::RUN_STACK_BYTES)
                .spawn_scoped(self.scope, work)
                .context(|| "cannot start a run".into())
            {
                Ok(_) => self.running += 1,
                Err(error) => {
                    observer(Notice::Fault(&error));
                    self.stranded.push(slot);
                }
            }
        }
        Ok(())
    }

    /// Waits until a run ends, or for `longest`. True when one did.
    pub fn wait(&mut self, longest: Duration) -> bool {
        let Ok(first) = self.ended.1.recv_timeout(longest) else { return false };
        for stranded in std::iter::once(first).chain(self.ended.1.try_iter()) {
            self.running -= 1;
            self.stranded.extend(stranded);
        }
        true
    }
}

/// Tells the pool that a thread has ended, even by a panic, with its slot if that is still open.
struct Ending {
    slot: Option<Slot>,
    ended: Sender<Option<Slot>>,
}

impl Drop for Ending {
    fn drop(&mut self) {
        let _ = self.ended.send(self.slot.take());
    }
}

fn run(
    workspace: Workspace,
    turn: &Turn,
    open_slot: &mut Option<Slot>,
    stop: &Stop,
    observer: Observer,
) -> Result<()> {
    let session = &Session::open(workspace)?;
    let (store, slot) = (&session.store, turn.slot.clone());
    if let Some(reason) = disabled_tool(session, &turn.trigger) {
        let slot = Slot { state: SlotState::Skipped, run_id: None, reason: Some(reason), ..slot };
        store.update_slot(&slot)?;
        observer(Notice::NotRun(&slot));
    } else {
        let starter = Starter { store, slot: &slot, stop: stop.child(), observer };
        Firing::Slot(slot.scheduled_for).run(session, &turn.trigger, turn.run_id, &starter.stop, &starter)?;
        store.update_slot(&Slot { state: SlotState::Ran, ..slot })?;
    }
    *open_slot = None;
    let handled = Dispatcher { session, stop, frontend: &Relay(observer) }.dispatch()?;
    handled.iter().for_each(|handled| observer(Notice::Handled(handled)));
    let Some(retention) = session.workspace.settings.retention else { return Ok(()) };
    store.expire_slots(&turn.trigger.name, clock::now() - retention.max(limits::CLOCK_CORRECTION).delta())?;
    pipeline::apply_retention(session)
}

/// Gets a run's record onto the disk before anything executes. So even after a power cut, a slot with
/// no recorded run has not run, and can be started again.
struct Starter<'a> {
    store: &'a Store,
    slot: &'a Slot,
    stop: Stop,
    observer: Observer<'a>,
}

impl Frontend for Starter<'_> {
    fn changed(&self, run: &Run) {
        if run.parent_run_id.is_none() && run.status == Status::Queued {
            let running = Slot { state: SlotState::Running, ..self.slot.clone() };
            if let Err(error) = self.store.atomically(Durability::Full, || self.store.update_slot(&running)) {
                (self.observer)(Notice::Fault(&error));
                self.stop.cancel();
            }
        }
        Relay(self.observer).changed(run);
    }
}
