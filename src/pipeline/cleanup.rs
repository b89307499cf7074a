//! Pending clean-ups. A run's `finally` is pending from when its own work begins until those steps have run.
//!
//! If the tree ends first, as after a crash, the clean-up passes to a queued run named `TOOL.finally`. That run gets
//! copies of the calls that the steps can read, so it needs nothing of the tree that it came from.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cleanup_variables::CleanupVariables;
use super::request::Origin;
use crate::domain::{Name, Run, RunId, State, Status, StepList};
use crate::error::{Error, Result};
use crate::store::{CallOutline, JobKind, NewJob, NewRun, Store, Transaction};

/// A `finally` that has yet to run, with all that another process needs to run it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PendingCleanup {
    /// The variables that the steps must see. Runs stored in format 1 or 2 have none.
    pub values: Option<CleanupVariables>,
    /// How the run's own work ended, once it has.
    pub outcome: Option<WorkResult>,
    /// The tools from the root down to the one that has the `finally`. Empty until the clean-up is queued.
    pub path: Vec<Name>,
    /// Someone has cancelled the run that was queued for this clean-up.
    pub is_waived: bool,
}

/// How a run's own work ended, as its `finally` steps see it in `outcome`.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkResult {
    pub status: Status,
    pub error: Option<String>,
}

/// Gives up the clean-up that `root` was queued for, so that cancelling `root` does not queue it again.
pub fn waive(tx: &Transaction, root: &Run) -> Result<()> {
    if let Some(mut pending) = tx.pending_cleanup_of::<PendingCleanup>(root.run_id)?
        && !pending.path.is_empty()
    {
        pending.is_waived = true;
        tx.put_pending_cleanup(root, &pending)?;
    }
    Ok(())
}

/// Queues the clean-ups that are still pending when a tree ends. They run one at a time, calls before their callers.
pub fn queue_pending(tx: &Transaction, root: &Run, origin: &Origin) -> Result<()> {
    for run_id in tx.runs_with_pending_cleanup(root.cid)? {
        let pending: PendingCleanup = tx.pending_cleanup_of(run_id)?.unwrap_or_default();
        tx.remove_pending_cleanup(run_id)?;
        let Some(unfinished_run) = tx.run(run_id)? else {
            continue;
        };

        let is_cleanup = unfinished_run.is_root() && origin.cleans_up_after.is_some();
        // A clean-up that was refused before it started would only be refused again.
        let was_turned_away = is_cleanup
            && unfinished_run.started_at.is_none()
            && !matches!(
                unfinished_run.status(),
                Status::Cancelled | Status::Interrupted
            );
        // The steps of a barred tree could send on what has become private.
        if !was_turned_away && !pending.is_waived && !tx.is_barred(root.cid)? {
            queue(tx, root, origin, &unfinished_run, pending)?;
        }
    }
    Ok(())
}

/// Adds the run `TOOL.finally` for the clean-up of `unfinished_run`, and a job for the new run.
fn queue(
    tx: &Transaction,
    root: &Run,
    origin: &Origin,
    unfinished_run: &Run,
    mut pending: PendingCleanup,
) -> Result<()> {
    if pending.path.is_empty() {
        pending.path = path_of_tools(tx, unfinished_run, origin)?;
    }
    pending.outcome.get_or_insert_with(|| WorkResult {
        status: unfinished_run.status(),
        error: unfinished_run.error().map(str::to_owned),
    });

    let tool = pending.path.last().ok_or_else(Error::own_fault)?;
    let tool_name = tool.below("finally");
    let run_id = RunId::generate();
    let run = Run {
        run_id,
        cid: run_id,
        display_name: tool_name.to_string(),
        tool_name,
        trigger_name: None,
        state: State::Queued,
        output: Value::Null,
        hint: None,
        rerun_reason: None,
        made: None,
        ran_on: None,
        queued_at: tx.now(),
        started_at: None,
        scheduled_for: None,
        parent_run_id: None,
        call: None,
        item: None,
        attempts: 0,
        retry_of: None,
        ..unfinished_run.clone()
    };

    let mut origin = origin.for_cleanup_after(unfinished_run);
    if let Some(values) = &pending.values {
        origin.options.vars = values.vars.clone();
    }
    let new_run = NewRun {
        origin: Some(json!(origin)),
        whole_scope: tx.whole_scope(unfinished_run.run_id)?,
        ..NewRun::default()
    };
    tx.add_run(&run, &new_run, tx.catalog_id(unfinished_run.run_id)?)?;
    tx.put_pending_cleanup(&run, &pending)?;

    for call in tx.calls_of(unfinished_run)?.iter().rev() {
        if call.parent_attempt == unfinished_run.attempts.max(1) && is_needed_by_cleanup(tx, call)?
        {
            tx.copy_call(call.run_id, run_id, run_id, 1)?;
        }
    }

    tx.enqueue(NewJob {
        kind: JobKind::Cleanup,
        // Each tree has a lane of its own, so that one which has to wait holds up no other.
        name: &root.tool_name.below(&root.cid.short()),
        key: &run_id.to_string(),
        is_kept: true,
        width: Some(1),
        run_id,
        work: (),
    })?;
    Ok(())
}

/// The tools from the root down to `unfinished_run`. If that is a step of a queued clean-up, the path starts with the
/// tools that the clean-up is for.
fn path_of_tools(store: &Store, unfinished_run: &Run, origin: &Origin) -> Result<Vec<Name>> {
    let runs = store.path_to(unfinished_run)?;
    let mut path: Vec<Name> = runs.into_iter().map(|run| run.tool_name).collect();
    if origin.cleans_up_after.is_some() {
        let above: PendingCleanup = store
            .pending_cleanup_of(unfinished_run.cid)?
            .unwrap_or_default();
        path.splice(..1, above.path);
    }
    Ok(path)
}

/// Whether a queued clean-up needs a copy of `call`. Its steps can read `context` and `steps`. A `finally` step that
/// started, or was put to a person, is copied so that it does not run again.
fn is_needed_by_cleanup(store: &Store, call: &CallOutline) -> Result<bool> {
    Ok(match call.key.list() {
        Some(StepList::Context | StepList::Steps) => true,
        Some(StepList::Finally) => call.has_started || !store.approvals_of(call.run_id)?.is_empty(),
        _ => false,
    })
}
