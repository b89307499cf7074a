//! Makes each of a tree's `deps` run once for the same input. The first caller records and runs it, and the others find
//! that record.

use std::time::Duration;

use super::prior_calls::{self, ReuseDecision};
use super::record::{Record, RunDraft};
use super::task::{Blocker, CallResult, Reuse};
use super::tree::Tree;
use crate::bell::Bell;
use crate::domain::{RunId, Status};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{CallOutline, HistoryPosition};

/// Which run of a dependency can stand for a new call of it.
#[derive(Clone)]
pub struct SharedDep {
    pub dep_key: String,
    pub reuse: Reuse,
    /// Failures up to this point in history are not shared, so that another attempt of the caller runs the dependency
    /// again.
    pub failures_after: Option<HistoryPosition>,
}

/// What a call of a dependency finds in its tree.
pub enum DepLookup {
    /// The call is now recorded as the tree's run of the dependency, and must be driven.
    Lead(RunDraft),
    /// The call gets the result of another call, and leaves no record of its own.
    Result(CallResult),
    /// Another call is running the dependency, and has parked.
    Parked(RunDraft, Blocker),
}

/// Finds the tree's run of a dependency and waits for it, or records `draft` as that run.
pub fn share(
    tree: &Tree,
    mut draft: RunDraft,
    sharing: &SharedDep,
    stop: &Stop,
) -> Result<DepLookup> {
    let recorder = &tree.recorder;
    loop {
        let guard = tree.deps_mutex.lock();
        let found = tree.store().dependency(draft.run.cid, &sharing.dep_key)?;
        match found {
            Some(copy) if copy.is_spare() => {
                match prior_calls::decide_reuse(&copy, sharing.reuse) {
                    ReuseDecision::Keep => {
                        let attempt = draft.parent_attempt();
                        return prior_calls::keep(recorder, &copy, &draft.run, attempt)
                            .map(DepLookup::Result);
                    }
                    ReuseDecision::Repeat => draft.repeat(&prior_calls::load(tree.store(), &copy)?),
                    ReuseDecision::Outdated => {}
                }
            }
            Some(other) if !other.status.is_final() => {
                drop(guard);
                let caller = draft.run.parent_run_id.ok_or_else(Error::own_fault)?;
                if wait_until_stopped(tree, caller, &other, draft.run.cid, stop)? {
                    continue;
                }
                let hint = prior_calls::load(tree.store(), &other)?.hint;
                return Ok(DepLookup::Parked(draft, Blocker::end(other.run_id, hint)));
            }
            Some(other) if is_shared(&other, sharing) => {
                return prior_calls::result_of(recorder, &other).map(DepLookup::Result);
            }
            _ => {}
        }
        let record = Record::new(recorder, draft);
        record.queue()?;
        return Ok(DepLookup::Lead(record.into_draft()));
    }
}

fn is_shared(ended: &CallOutline, sharing: &SharedDep) -> bool {
    match ended.status {
        // Nobody is asked twice about one dependency.
        Status::Completed | Status::Skipped | Status::Denied => true,
        Status::Failed | Status::TimedOut => Some(ended.mark) > sharing.failures_after,
        _ => false,
    }
}

/// Waits until the dependency ends or parks, and returns false if it has parked. Meanwhile the dependency counts as a
/// call of `caller` too, so that it does not wait for a lock that the caller holds.
fn wait_until_stopped(
    tree: &Tree,
    caller: RunId,
    dependency: &CallOutline,
    cid: RunId,
    stop: &Stop,
) -> Result<bool> {
    let bell = Bell::default();
    let mut wakeups = tree.store().subscribe(bell.clone());
    wakeups.add(dependency.run_id);
    let mut call_slot = tree.call_slots.own();
    loop {
        let status = tree.store().write(Durability::Normal, |tx| {
            let status = tx.status_of(dependency.run_id)?;
            if status.is_some_and(|status| !status.is_final()) {
                tx.listen(cid)?;
                tx.add_wait(caller, dependency.run_id)?;
            }
            Ok(status)
        })?;
        if status.is_none_or(Status::has_stopped) {
            call_slot.take(&bell, stop)?;
            return Ok(status != Some(Status::AwaitingApproval));
        }
        call_slot.give_back();
        wakeups.wait(stop, Duration::MAX)?;
    }
}
