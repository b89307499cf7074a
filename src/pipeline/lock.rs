//! `lock`: one holder at a time, across processes. A run holds its lock until it has a final status.
//!
//! A waiter sleeps until it is woken. It watches only the run just ahead of it, so a hand-over wakes one waiter.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::call_slots::CallSlotGuard;
use super::frontend::Update;
use super::record::Record;
use super::recover;
use super::task::{Blocker, Halt};
use super::tree::Tree;
use crate::bell::Bell;
use crate::domain::{Lock, Otherwise, Run, RunId, Status, Variables};
use crate::error::{Code, Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Contender, LockState, Store, Subscription, Transaction};

/// What a waiter finds when it looks at its lock.
enum LockWait {
    Acquired,
    /// `ahead` is the run just before it in the queue. There is no `holder` at the moment of a hand-over.
    Behind {
        ahead: Contender,
        holder: Option<Contender>,
    },
    /// The waiter is next, but its tree has no call slot for it. Others may pass it until there is one.
    WithoutCallSlot,
    /// The holder is parked in the same tree, which can park only if this run does.
    Parked(Contender),
    /// The waiter would wait for ever. The names are those of the locks in the cycle.
    Cycle(Vec<String>),
    OutOfTime(Contender),
}

struct Waiter<'a> {
    tree: &'a Tree<'a>,
    record: &'a Record<'a>,
    name: String,
    deadline: Option<Instant>,
    wakeups: Subscription,
    bell: Bell,
    call_slot: CallSlotGuard<'a>,
}

/// Waits for the run's turn and takes the lock. Returns a reason instead if the run is to be skipped.
pub fn take(
    tree: &Tree,
    record: &Record,
    lock: &Lock,
    variables: &Variables,
    stop: &Stop,
) -> Result<Option<String>, Halt> {
    let name = lock
        .name
        .render(variables)
        .map_err(|error| error.within("lock"))?;
    record.queue()?;

    let bell = Bell::default();
    let mut waiter = Waiter {
        tree,
        record,
        name: tree.recorder.mask.text(&name),
        deadline: lock
            .wait
            .and_then(|wait| Instant::now().checked_add(wait.duration())),
        wakeups: tree.store().subscribe(bell.clone()),
        bell,
        call_slot: tree.call_slots.own(),
    };
    waiter.wakeups.add(record.run().run_id);

    match waiter.wait(stop)? {
        LockWait::Acquired => Ok(None),
        LockWait::Behind { .. } | LockWait::WithoutCallSlot => Err(Error::own_fault().into()),
        LockWait::Parked(holder) => {
            let blocker = Blocker::end(holder.run_id, Some(holder.to_string()));
            Err(Halt::Parked(vec![blocker]))
        }
        LockWait::Cycle(names) if lock.otherwise == Otherwise::Skip => {
            Ok(Some(cycle_error(&names).message))
        }
        LockWait::Cycle(names) => Err(cycle_error(&names).into()),
        LockWait::OutOfTime(holder) if lock.otherwise == Otherwise::Skip => {
            Ok(Some(holder.to_string()))
        }
        LockWait::OutOfTime(holder) => {
            let wait = lock.wait.ok_or_else(Error::own_fault)?;
            let error = Error::new(Code::TimedOut, format!("timed out after {wait}: {holder}"));
            let hint = format!(
                "`tools runs cancel {}` ends that run",
                holder.run_id.short()
            );
            Err(error.hint(hint).into())
        }
    }
}

impl Waiter<'_> {
    /// Returns once there is nothing more to wait for, and the run has a call slot.
    fn wait(&mut self, stop: &Stop) -> Result<LockWait> {
        let mut told = None;
        loop {
            match self.poll()? {
                LockWait::Behind { ahead, holder } => {
                    if let Some(holder) = holder
                        && told.replace(holder.clone()).as_ref() != Some(&holder)
                    {
                        let update = Update::Waiting(&self.record.run(), &holder.waiters_hint());
                        self.tree.recorder.frontend.send(update);
                    }
                    self.call_slot.give_back();
                    self.sleep_behind(&ahead, stop)?;
                }
                LockWait::WithoutCallSlot => self.call_slot.take(&self.bell, stop)?,
                LockWait::OutOfTime(holder) if is_abandoned(self.tree.store(), holder.cid)? => {
                    recover::recover(self.tree.recorder.session)?;
                }
                outcome => {
                    self.call_slot.take(&self.bell, stop)?;
                    return Ok(outcome);
                }
            }
        }
    }

    /// Sleeps until woken. Nobody sends word when a process dies or a request for approval expires, so the waiter
    /// watches for both.
    fn sleep_behind(&self, ahead: &Contender, stop: &Stop) -> Result<()> {
        let store = self.tree.store();
        let mut longest = match self.deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        if let Some(owner) = store.driver_of(ahead.cid)? {
            store.wake_when_gone(owner, self.record.run().run_id)?;
        } else if let Some(expiry) = store.first_expiry_in(ahead.cid)? {
            let left = (expiry - store.now()).to_std().unwrap_or_default();
            longest = longest.min(left + Duration::from_millis(1));
        }
        self.wakeups.wait(stop, longest)?;
        if is_abandoned(store, ahead.cid)? {
            recover::recover(self.tree.recorder.session)?;
        }
        Ok(())
    }

    /// Joins the lock's queue, and takes the lock if it is this run's turn.
    fn poll(&mut self) -> Result<LockWait> {
        let run = self.record.run();
        self.tree.store().write(Durability::Normal, |tx| {
            let above = tx.runs_waiting_for(run.run_id)?;
            let (own, others): (Vec<_>, Vec<_>) = tx
                .holders_of(&self.name)?
                .into_iter()
                .partition(|holder| above.contains(&holder.run_id));
            tx.join_line(&run, &self.name, own.last().map(|holder| holder.run_id))?;

            let holder = others.first().cloned();
            let Some(ahead) = tx.waiter_ahead_of(run.run_id)?.or(holder.clone()) else {
                if !self.call_slot.try_take() {
                    tx.set_lock_state(run.run_id, LockState::Parked)?;
                    return Ok(LockWait::WithoutCallSlot);
                }
                tx.set_lock_state(run.run_id, LockState::Held)?;
                return Ok(LockWait::Acquired);
            };

            if self.deadline.is_some_and(|time| Instant::now() >= time) {
                tx.set_lock_state(run.run_id, LockState::Parked)?;
                return Ok(LockWait::OutOfTime(holder.unwrap_or(ahead)));
            }
            if let Some(names) = find_cycle(tx, above, &others)? {
                // This run leaves the queue at once, so that no other run of the cycle fails too.
                tx.leave_lock(run.run_id)?;
                return Ok(LockWait::Cycle(names));
            }
            if let Some(parked) = others.iter().find(|holder| is_parked_beside(holder, &run)) {
                tx.set_lock_state(run.run_id, LockState::Parked)?;
                return Ok(LockWait::Parked(parked.clone()));
            }
            tx.listen(run.cid)?;
            Ok(LockWait::Behind { ahead, holder })
        })
    }
}

fn is_parked_beside(holder: &Contender, run: &Run) -> bool {
    holder.cid == run.cid && holder.status == Status::AwaitingApproval
}

/// Whether recovery would end a tree.
fn is_abandoned(store: &Store, cid: RunId) -> Result<bool> {
    Ok(match store.driver_of(cid)? {
        Some(owner) => !store.is_alive(owner),
        None => store
            .first_expiry_in(cid)?
            .is_some_and(|expiry| expiry <= store.now()),
    })
}

/// Follows who waits for whom, backwards from the runs `above` a waiter, until it comes to one of the `holders` that
/// the waiter is behind. Returns the locks on the way, starting with that holder's.
fn find_cycle(
    tx: &Transaction,
    above: HashSet<RunId>,
    holders: &[Contender],
) -> Result<Option<Vec<String>>> {
    let mut seen = HashSet::new();
    let mut to_visit = vec![(above, Vec::new())];
    while let Some((stuck_runs, locks_so_far)) = to_visit.pop() {
        for stuck in stuck_runs {
            if !seen.insert(stuck) {
                continue;
            }
            let Some(lock) = tx.lock_held_by(stuck)? else {
                continue;
            };
            let mut locks = locks_so_far.clone();
            locks.insert(0, lock.clone());
            if holders.iter().any(|holder| holder.run_id == stuck) {
                return Ok(Some(locks));
            }
            for waiter in tx.waiters_for(&lock)? {
                let above_waiter = tx.runs_waiting_for(waiter)?;
                if !above_waiter.contains(&stuck) {
                    to_visit.push((above_waiter, locks.clone()));
                }
            }
        }
    }
    Ok(None)
}

fn cycle_error(names: &[String]) -> Error {
    let round: Vec<String> = names
        .iter()
        .chain(names.first())
        .map(|name| format!("`{name}`"))
        .collect();
    Error::failed(format!(
        "the locks form a cycle, in which each holder waits for the next: {}",
        round.join(" -> ")
    ))
    .hint("take locks in the same order everywhere")
}
