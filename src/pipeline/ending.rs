//! How a run's last status is written, with the jobs that it causes. Also for runs that nobody is driving.

use nix::unistd::{User, geteuid};

use super::cleanup;
use super::news::{self, News};
use super::request::Origin;
use crate::clock::Timestamp;
use crate::domain::{Run, RunId, Status};
use crate::error::Result;
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{Decision, Keepsakes, Transaction, Verdict};
use crate::workspace::Session;

pub fn set_status(run: &mut Run, status: Status, now: Timestamp) {
    run.status = status;
    run.completed_at = status.is_final().then_some(now);
}

/// A decision by this process's user.
pub fn decision(verdict: Verdict, via: &str, at: Timestamp) -> Decision {
    let user = User::from_uid(geteuid()).ok().flatten();
    let by = user.map_or_else(|| format!("uid {}", geteuid()), |user| user.name);
    Decision {
        verdict,
        by,
        at,
        via: via.to_owned(),
        reason: None,
    }
}

/// Ends every run below `run` that is still open, within a transaction. Gives them, children before their parents.
pub fn close_calls(tx: &Transaction, run: &Run, status: Status, why: &str) -> Result<Vec<Run>> {
    let mut calls = tx.open_calls(run.cid)?;
    if run.parent_run_id.is_some() {
        let mut below = std::collections::HashSet::from([run.run_id]);
        for call in calls.iter().rev() {
            below.extend(
                call.parent_run_id
                    .filter(|parent| below.contains(parent))
                    .map(|_| call.run_id),
            );
        }
        calls.retain(|call| call.run_id != run.run_id && below.contains(&call.run_id));
    }
    calls
        .iter_mut()
        .try_for_each(|call| close(tx, call, status, why, None))?;
    Ok(calls)
}

/// Ends a tree that nobody is driving, if `still_applies` says so under the write lock. Gives its root then.
pub fn close_tree(
    session: &Session,
    cid: RunId,
    status: Status,
    why: &str,
    still_applies: impl FnOnce(&Transaction, &Run) -> Result<bool>,
) -> Result<Option<Run>> {
    let (store, mask) = (&session.store, Mask::of(session)?);
    let is_heard = news::is_heard(session)?;
    store.write(Durability::Full, |tx| {
        let Some(mut root) = tx.run(cid)?.filter(|root| !root.status.is_final()) else {
            return Ok(None);
        };
        if !still_applies(tx, &root)? {
            return Ok(None);
        }
        close_calls(tx, &root, status, why)?;
        close(
            tx,
            &mut root,
            status,
            why,
            Some(format!("`tools runs retry {}` runs it again", cid.short())),
        )?;
        tx.finish_job(cid)?;
        cleanup::queue_owed(tx, cid)?;
        let origin = &tx
            .origin(cid)?
            .unwrap_or_else(|| Origin::manual(&session.workspace));
        News {
            tx,
            session,
            mask: &mask,
            run: &root,
            origin,
            is_heard,
            is_cut_off: false,
        }
        .spread()?;
        Ok(Some(root))
    })
}

fn close(
    tx: &Transaction,
    run: &mut Run,
    status: Status,
    why: &str,
    hint: Option<String>,
) -> Result<()> {
    if run.status != Status::Running {
        tx.decide(
            run.run_id,
            &decision(Verdict::Cancelled, "cancel", tx.now()),
        )?;
    }
    set_status(run, status, tx.now());
    (run.error, run.hint) = (Some(why.to_owned()), hint);
    tx.update_run(run, &Keepsakes::default()).map(drop)
}
