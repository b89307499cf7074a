//! Makes each of a tree's `deps` run once for the same input. The first caller records and runs it, and the others find
//! that record.

use std::time::Duration;

use super::earlier::{self, Use};
use super::record::{Draft, Record};
use super::task::{Blocker, Returned, Reuse};
use super::tree::Tree;
use crate::bell::Bell;
use crate::domain::{RunId, Status};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{CallOutline, Mark};

/// Which run of a dependency can stand for a new call of it.
#[derive(Clone)]
pub struct Sharing {
    pub dep_key: String,
    pub reuse: Reuse,
    /// Failures up to this point in history are not shared, so that another attempt of the caller runs the dependency
    /// again.
    pub failures_after: Option<Mark>,
}

/// What a call of a dependency finds in its tree.
pub enum Share {
    /// The call is now recorded as the tree's run of the dependency, and must be driven.
    Lead(Draft),
    /// The call gets the result of another call, and leaves no record of its own.
    Result(Returned),
    /// Another call is running the dependency, and has parked.
    Parked(Draft, Blocker),
}

/// Finds the tree's run of a dependency and waits for it, or records `draft` as that run.
pub fn share(tree: &Tree, mut draft: Draft, sharing: &Sharing, stop: &Stop) -> Result<Share> {
    let recorder = &tree.recorder;
    loop {
        let turn = tree.deps_turn.lock();
        let found = tree.store().dependency(draft.run.cid, &sharing.dep_key)?;
        match found {
            Some(spare) if spare.is_spare() => match earlier::use_of(&spare, sharing.reuse) {
                Use::Keep => {
                    let attempt = draft.parent_attempt();
                    return earlier::keep(recorder, &spare, &draft.run, attempt).map(Share::Result);
                }
                Use::Repeat => draft.repeat(&earlier::load(tree.store(), &spare)?),
                Use::Nothing => {}
            },
            Some(other) if !other.status.is_final() => {
                drop(turn);
                let caller = draft.run.parent_run_id.ok_or_else(Error::own_fault)?;
                if wait_until_stopped(tree, caller, &other, draft.run.cid, stop)? {
                    continue;
                }
                let hint = earlier::load(tree.store(), &other)?.hint;
                return Ok(Share::Parked(draft, Blocker::end(other.run_id, hint)));
            }
            Some(other) if is_shared(&other, sharing) => {
                return earlier::result_of(recorder, &other).map(Share::Result);
            }
            _ => {}
        }
        let record = Record::new(recorder, draft);
        record.queue()?;
        return Ok(Share::Lead(record.into_draft()));
    }
}

fn is_shared(ended: &CallOutline, sharing: &Sharing) -> bool {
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
    let mut news = tree.store().subscribe(bell.clone());
    news.add(dependency.run_id);
    let mut place = tree.places.own();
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
            place.take(&bell, stop)?;
            return Ok(status != Some(Status::AwaitingApproval));
        }
        place.give_back();
        news.wait(stop, Duration::MAX)?;
    }
}
