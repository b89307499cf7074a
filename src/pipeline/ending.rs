//! How a run's last status is written, with the jobs that it causes. Also for runs that nobody is driving.

use nix::unistd::{User, geteuid};
use serde_json::json;

use super::request::Origin;
use crate::clock;
use crate::domain::{Causes, Event, Kind, Run, RunId, Status};
use crate::error::Result;
use crate::events::{self, RUN_AWAITING_APPROVAL, RUN_COMPLETED, RUN_FAILED};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{Decision, Keepsakes, Store, Verdict};
use crate::workspace::Session;

pub fn set_status(run: &mut Run, status: Status) {
    run.status = status;
    run.completed_at = status.is_final().then(clock::now);
}

/// A decision by this process's user, now.
pub fn decision(verdict: Verdict, via: &str) -> Decision {
    let user = User::from_uid(geteuid()).ok().flatten();
    let by = user.map_or_else(|| format!("uid {}", geteuid()), |user| user.name);
    Decision { verdict, by, at: clock::now(), via: via.to_owned(), reason: None }
}

/// The event that a root's status fires.
pub fn event_of(status: Status) -> Option<&'static str> {
    match status {
        Status::Completed => Some(RUN_COMPLETED),
        Status::AwaitingApproval => Some(RUN_AWAITING_APPROVAL),
        _ => status.is_failure().then_some(RUN_FAILED),
    }
}

/// Whether a trigger's file listens for it now. For most runs none does.
pub fn is_heard(session: &Session, event: &str) -> Result<bool> {
    session.sync_kinds(&[Kind::Trigger])?;
    Ok(!session.store.listeners(event, false)?.is_empty())
}

/// Within the transaction that writes the status.
pub fn fire(session: &Session, mask: &Mask, event: &str, run: &Run, causes: &Causes) -> Result<()> {
    let payload = json!({
        "run_id": run.run_id, "tool_name": run.tool_name, "display_name": run.display_name, "trigger_name": run.trigger_name,
        "status": run.status, "error": run.error, "exit_code": run.exit_code, "scope": run.scope, "card_id": run.card_id,
        "scheduled_for": run.scheduled_for, "duration_seconds": run.duration_seconds,
    });
    let payload = payload.as_object().cloned().unwrap_or_default();
    events::enqueue(session, mask, &Event::new(event, payload, causes.clone())).map(drop)
}

/// Ends every run below `run` that is still open, within a transaction. Gives them, children before their parents.
pub fn close_calls(store: &Store, run: &Run, status: Status, why: &str) -> Result<Vec<Run>> {
    let mut calls = store.open_calls(run.cid)?;
    if run.parent_run_id.is_some() {
        let mut below = std::collections::HashSet::from([run.run_id]);
        for call in calls.iter().rev() {
            below.extend(call.parent_run_id.filter(|parent| below.contains(parent)).map(|_| call.run_id));
        }
        calls.retain(|call| call.run_id != run.run_id && below.contains(&call.run_id));
    }
    calls.iter_mut().try_for_each(|call| close(store, call, status, why, None))?;
    Ok(calls)
}

/// Ends a tree that nobody is driving, if `still_applies` says so under the write lock. Gives its root then.
pub fn close_tree(
    session: &Session,
    cid: RunId,
    status: Status,
    why: &str,
    still_applies: impl FnOnce(&Run) -> Result<bool>,
) -> Result<Option<Run>> {
    let (store, mask) = (&session.store, Mask::of(session)?);
    let event =
        event_of(status).map(|event| is_heard(session, event).map(|it| it.then_some(event))).transpose()?;
    store.atomically(Durability::Full, || {
        let Some(mut root) = store.run(cid)?.filter(|root| !root.status.is_final()) else { return Ok(None) };
        if !still_applies(&root)? {
            return Ok(None);
        }
        close_calls(store, &root, status, why)?;
        close(
            store,
            &mut root,
            status,
            why,
            Some(format!("`tools runs retry {}` runs it again", cid.short())),
        )?;
        store.finish_job(cid)?;
        if let Some(event) = event.flatten() {
            let causes = store.origin::<Origin>(cid)?.map(|origin| origin.causes).unwrap_or_default();
            fire(session, &mask, event, &root, &causes)?;
        }
        Ok(Some(root))
    })
}

fn close(store: &Store, run: &mut Run, status: Status, why: &str, hint: Option<String>) -> Result<()> {
    if run.status != Status::Running {
        store.decide(run.run_id, &decision(Verdict::Cancelled, "cancel"))?;
    }
    set_status(run, status);
    (run.error, run.hint) = (Some(why.to_owned()), hint);
    store.update_run(run, &Keepsakes::default()).map(drop)
}
