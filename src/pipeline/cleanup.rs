//! Pending clean-ups. A run's `finally` is pending from when its own work begins until those steps have run.
//!
//! If the tree ends first, as after a crash, the clean-up passes to a queued run named `TOOL.finally`. That run gets
//! copies of the calls that the steps can read, so it needs nothing of the tree that it came from.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cleanup_values::Values;
use super::request::Origin;
use crate::domain::{Name, Run, RunId, State, Status, StepList};
use crate::error::{Error, Result};
use crate::store::{CallOutline, JobKind, NewJob, NewRun, Store, Transaction};

/// A `finally` that has yet to run, with all that another process needs to run it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Debt {
    /// The variables that the steps must see. Runs stored in format 1 or 2 have none.
    pub values: Option<Values>,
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
    if let Some(mut debt) = tx.debt_of::<Debt>(root.run_id)?
        && !debt.path.is_empty()
    {
        debt.is_waived = true;
        tx.put_debt(root, &debt)?;
    }
    Ok(())
}

/// Queues the clean-ups that are still pending when a tree ends. They run one at a time, calls before their callers.
pub fn queue_owed(tx: &Transaction, root: &Run, origin: &Origin) -> Result<()> {
    for debtor in tx.debtors_in(root.cid)? {
        let debt: Debt = tx.debt_of(debtor)?.unwrap_or_default();
        tx.settle_debt(debtor)?;
        let Some(debtor) = tx.run(debtor)? else {
            continue;
        };

        let is_cleanup = debtor.is_root() && origin.cleans_up_after.is_some();
        // A clean-up that was refused before it started would only be refused again.
        let was_turned_away = is_cleanup
            && debtor.started_at.is_none()
            && !matches!(debtor.status(), Status::Cancelled | Status::Interrupted);
        // The steps of a barred tree could send on what has become private.
        if !was_turned_away && !debt.is_waived && !tx.is_barred(root.cid)? {
            queue(tx, root, origin, &debtor, debt)?;
        }
    }
    Ok(())
}

/// Adds the run `TOOL.finally` for the clean-up of `debtor`, and a job for that run.
fn queue(
    tx: &Transaction,
    root: &Run,
    origin: &Origin,
    debtor: &Run,
    mut debt: Debt,
) -> Result<()> {
    if debt.path.is_empty() {
        debt.path = owners_of_finally(tx, debtor, origin)?;
    }
    debt.outcome.get_or_insert_with(|| WorkResult {
        status: debtor.status(),
        error: debtor.error().map(str::to_owned),
    });

    let tool = debt.path.last().ok_or_else(Error::own_fault)?;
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
        ..debtor.clone()
    };

    let mut origin = origin.for_cleanup_after(debtor);
    if let Some(values) = &debt.values {
        origin.options.vars = values.vars.clone();
    }
    let new_run = NewRun {
        origin: Some(json!(origin)),
        whole_scope: tx.whole_scope(debtor.run_id)?,
        ..NewRun::default()
    };
    tx.add_run(&run, &new_run, tx.catalog_id(debtor.run_id)?)?;
    tx.put_debt(&run, &debt)?;

    for call in tx.calls_of(debtor)?.iter().rev() {
        if call.parent_attempt == debtor.attempts.max(1) && counts_for_cleanup(tx, call)? {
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

/// The tools from the root down to `debtor`. If that is a step of a queued clean-up, the path starts with the tools
/// that the clean-up is for.
fn owners_of_finally(store: &Store, debtor: &Run, origin: &Origin) -> Result<Vec<Name>> {
    let runs = store.path_to(debtor)?;
    let mut path: Vec<Name> = runs.into_iter().map(|run| run.tool_name).collect();
    if origin.cleans_up_after.is_some() {
        let above: Debt = store.debt_of(debtor.cid)?.unwrap_or_default();
        path.splice(..1, above.path);
    }
    Ok(path)
}

/// Whether a queued clean-up needs a copy of `call`. Its steps can read `context` and `steps`. A `finally` step that
/// started, or was put to a person, is copied so that it does not run again.
fn counts_for_cleanup(store: &Store, call: &CallOutline) -> Result<bool> {
    Ok(match call.key.list() {
        Some(StepList::Context | StepList::Steps) => true,
        Some(StepList::Finally) => call.has_started || !store.approvals_of(call.run_id)?.is_empty(),
        _ => false,
    })
}
