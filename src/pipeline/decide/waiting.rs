//! Finds the waiting calls that a decision is for.

use super::DecisionParams;
use crate::domain::{CallKey, Run, RunId, State, Status};
use crate::error::{Code, Error, Result};
use crate::store::{ApprovalRecord, Store};

/// A parked call and its request for approval.
pub struct ParkedCall {
    pub call: Run,
    pub request: ApprovalRecord,
}

/// The calls that a decision on `run` is for. There is at least one.
pub fn calls_to_decide(
    store: &Store,
    run: &Run,
    params: &DecisionParams,
) -> Result<Vec<ParkedCall>> {
    if params.digests.is_empty() {
        return waiting_calls(store, run, params.is_for_all);
    }
    let mut calls = waiting_calls(store, run, true).map_err(|mut error| {
        if error.code == Code::Denied {
            error.code = Code::Usage;
        }
        error
    })?;

    let all = calls.len();
    calls.retain(|call| params.digests.contains(&call.request.public_digest()));
    let is_found = |digest: &String| {
        calls
            .iter()
            .any(|call| call.request.public_digest() == *digest)
    };
    if !params.digests.iter().all(is_found) || (params.is_for_all && calls.len() < all) {
        return Err(not_as_shown());
    }
    Ok(calls)
}

/// The calls that `run` names: itself, or what waits in its tree. Of the calls that a model made together that
/// is the first, unless `wants_all`.
fn waiting_calls(store: &Store, run: &Run, wants_all: bool) -> Result<Vec<ParkedCall>> {
    let mut requests = store.waiting_approvals_in(run.cid)?;
    if run.status().is_final() {
        requests.clear();
    } else if !wants_all && names_itself(store, run, &requests)? {
        requests.retain(|request| request.run_id == run.run_id);
    }

    let mut waiting = Vec::new();
    for request in requests {
        let call = store.run(request.run_id)?.ok_or_else(already_decided)?;
        waiting.push(ParkedCall { call, request });
    }

    let Some((first, others)) = waiting.split_first() else {
        return Err(not_waiting(run));
    };
    if wants_all {
        return Ok(waiting);
    }
    let is_beside_first = |other: &ParkedCall| {
        other.call.parent_run_id == first.call.parent_run_id
            && matches!(other.call.call, Some(CallKey::Turn { .. }))
    };
    if !others.iter().all(is_beside_first) {
        return Err(several_wait(run.run_id, &waiting));
    }
    waiting.truncate(1);
    Ok(waiting)
}

/// Whether `run` means this one call and not its tree. A call that was asked about does, also once it has been decided,
/// so that a second decision on it never falls on a sibling.
fn names_itself(store: &Store, run: &Run, waiting: &[ApprovalRecord]) -> Result<bool> {
    if waiting.iter().any(|request| request.run_id == run.run_id) {
        return Ok(true);
    }
    let has_parked_again = run.started_at.is_some() && run.state == State::AwaitingApproval;
    let stands_for_its_tree = has_parked_again || (run.is_root() && run.started_at.is_some());
    Ok(!stands_for_its_tree && !store.approvals_of(run.run_id)?.is_empty())
}

fn several_wait(run_id: RunId, waiting: &[ParkedCall]) -> Error {
    let ids: Vec<String> = waiting
        .iter()
        .map(|parked| parked.call.run_id.short())
        .collect();
    let message = format!(
        "{} calls of run {} await approval",
        ids.len(),
        run_id.short()
    );
    Error::usage(message).hint(format!(
        "name one of them: {}; or add --all",
        ids.join(", ")
    ))
}

fn not_waiting(run: &Run) -> Error {
    let id = run.run_id.short();
    let message = match (run.status(), run.error()) {
        (Status::AwaitingApproval, _) => format!("run {id} has been decided already"),
        (status, Some(why)) => format!("run {id} is not awaiting approval: it is {status} ({why})"),
        (status, None) => format!("run {id} is not awaiting approval: it is {status}"),
    };
    let error = if run.status() == Status::Denied {
        Error::denied(message)
    } else {
        Error::usage(message)
    };
    error.hint("`tools approvals` lists what waits")
}

pub fn not_as_shown() -> Error {
    Error::usage("the call that waits is no longer the one that was shown")
        .hint("`tools approvals` shows what waits now, with its digest")
}

pub fn already_decided() -> Error {
    Error::usage("another process has taken up this run meanwhile")
        .hint("`tools approvals` lists what still waits")
}
