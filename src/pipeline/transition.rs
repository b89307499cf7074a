//! The one function that changes a run's state, together with all that must follow in the same transaction.

use std::collections::HashSet;

use super::cleanup;
use super::publish::Publisher;
use crate::domain::{Ending, Run, State};
use crate::error::{Error, Result};
use crate::store::{ApprovalVerdict, Decision, NewRun, ResumeData, Transaction};

/// A run's next state, and what is stored with it.
pub struct StateChange<'a> {
    pub state: State,
    /// For a run that has no row yet.
    pub new_run: Option<&'a NewRun>,
    pub resume_data: Option<&'a ResumeData>,
    /// The id of the stored definitions that the run uses.
    pub catalog: Option<i64>,
}

impl StateChange<'_> {
    pub fn to(state: State) -> Self {
        Self {
            state,
            new_run: None,
            resume_data: None,
            catalog: None,
        }
    }

    pub fn ending(tx: &Transaction, ending: Ending) -> Self {
        let at = tx.now();
        Self::to(State::Ended { at, ending })
    }
}

/// Writes a run's next state, and returns the calls that ended along with a root. If the stored run has ended meanwhile
/// it stays as it is, and `run` takes its state.
pub fn transition(
    tx: &Transaction,
    publisher: &Publisher,
    run: &mut Run,
    change: StateChange,
) -> Result<Vec<Run>> {
    if run.status().is_final() {
        return Err(Error::own_fault());
    }
    let before = std::mem::replace(&mut run.state, change.state);
    let has_stopped = run.status().has_stopped();
    if let Some(new_run) = change.new_run {
        tx.add_run(run, new_run, change.catalog)?;
        if !has_stopped {
            return Ok(Vec::new());
        }
    }

    let no_data = ResumeData::default();
    let was_open = tx.update_run(run, change.resume_data.unwrap_or(&no_data), change.catalog)?;
    if run.is_root() && has_stopped {
        tx.finish_job(run.run_id)?;
    }
    if !was_open {
        let stored = tx.run(run.run_id)?.ok_or_else(Error::own_fault)?;
        run.state = stored.state;
        run.hint = stored.hint;
        return Ok(Vec::new());
    }
    if !has_stopped {
        return Ok(Vec::new());
    }

    tx.wake(run.run_id)?;
    let mut closed = Vec::new();
    if run.status().is_final() {
        tx.leave_lock(run.run_id)?;
        tx.remove_waits_for(run.run_id)?;
        if before != State::Running {
            close_request(tx, run)?;
        }
        if run.is_root() {
            closed = close_calls(tx, publisher, run, &ended_first())?;
            cleanup::queue_pending(tx, run, publisher.origin)?;
            if run.status().is_success() {
                tx.drop_whole_outputs(run.cid)?;
            }
        }
    } else if run.is_root() {
        // The root has parked, so the command that started it gets its exit code now and waits no longer.
        tx.remove_waits_for(run.run_id)?;
        tx.wake_waiters_behind(run.cid)?;
    } else if let Some(lock) = tx.lock_held_by(run.run_id)? {
        tx.wake_waiters_in(run.cid, &lock)?;
    }
    if run.is_root() {
        publisher.publish(tx, run)?;
    }
    Ok(closed)
}

/// The ending of a call that its caller left open.
pub fn ended_first() -> Ending {
    Ending::Cancelled("its caller ended first".into())
}

/// Ends every run below `run` that is still open. Returns them, children before their parents.
pub fn close_calls(
    tx: &Transaction,
    publisher: &Publisher,
    run: &Run,
    ending: &Ending,
) -> Result<Vec<Run>> {
    let mut below = HashSet::from([run.run_id]);
    let mut calls = Vec::new();
    for call in tx.open_calls(run.cid)?.into_iter().rev() {
        if run.is_root() || call.parent_run_id.is_some_and(|id| below.contains(&id)) {
            below.insert(call.run_id);
            calls.push(call);
        }
    }
    calls.reverse();
    for call in &mut calls {
        call.hint = None;
        transition(tx, publisher, call, StateChange::ending(tx, ending.clone()))?;
    }
    Ok(calls)
}

/// Closes the request for approval of a run that has ended. Nobody can decide on it any more, and an approval on which
/// the run never started has had no effect.
fn close_request(tx: &Transaction, run: &Run) -> Result<()> {
    let Some(request) = tx.approvals_of(run.run_id)?.pop() else {
        return Ok(());
    };
    if request.decision.is_none() {
        let decision = Decision::by_user(ApprovalVerdict::Cancelled, "cancel", tx.now());
        tx.decide(run.run_id, &decision)?;
    }
    if run.started_at.is_none() {
        tx.void_approval(run.run_id)?;
    }
    Ok(())
}
