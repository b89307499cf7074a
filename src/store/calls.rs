//! The calls that a tree has on record, and copying them into a tree that goes on from it.
//!
//! A copy has an `age` of one or more: how many trees back its work was done. It is a *spare* until its caller reaches
//! it and keeps it. A spare belongs to no attempt of its caller, and history does not show it.

use std::collections::{HashMap, HashSet};

use rusqlite::{Row, params};

use super::columns::Json;
use super::{HistoryPosition, Store, Transaction};
use crate::domain::{CallKey, Name, Run, RunId, Status, StepList};
use crate::error::Result;

/// The `parent_attempt` of a spare.
const SPARE: u32 = 0;

/// A recorded call, without its input and output, which may be large.
#[derive(Clone)]
pub struct CallOutline {
    pub key: CallKey,
    pub run_id: RunId,
    pub parent_run_id: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub has_started: bool,
    pub parent_attempt: u32,
    pub age: u32,
    /// The call's position among all runs.
    pub mark: HistoryPosition,
    /// The key of a dependency, which the whole tree shares.
    pub dep_key: Option<String>,
}

const OUTLINES: &str = "SELECT call, run_id, parent_run_id, tool_name, status, started_at IS NOT NULL, parent_attempt, age, seq, dep_key FROM runs";
const NEWEST_FIRST: &str = "ORDER BY age, seq DESC";

fn outline(row: &Row) -> rusqlite::Result<CallOutline> {
    Ok(CallOutline {
        key: row.get(0)?,
        run_id: row.get(1)?,
        parent_run_id: row.get(2)?,
        tool_name: row.get(3)?,
        status: row.get(4)?,
        has_started: row.get(5)?,
        parent_attempt: row.get(6)?,
        age: row.get(7)?,
        mark: HistoryPosition(row.get(8)?),
        dep_key: row.get(9)?,
    })
}

impl CallOutline {
    pub fn is_spare(&self) -> bool {
        self.parent_attempt == SPARE
    }

    /// Whether the call has started or ended. Such a call can only be resumed, and any other is as
    /// if it had not been made.
    pub fn has_begun(&self) -> bool {
        self.has_started || self.status.is_final()
    }
}

impl Store {
    /// A run's direct calls, newest first.
    pub fn calls_of(&self, parent: &Run) -> Result<Vec<CallOutline>> {
        let sql = format!("{OUTLINES} WHERE cid = ? AND parent_run_id = ? {NEWEST_FIRST}");
        self.all(&sql, [parent.cid, parent.run_id], outline)
    }

    /// The tree's newest run of a dependency, whoever called it.
    pub fn dependency(&self, cid: RunId, dep_key: &str) -> Result<Option<CallOutline>> {
        let sql = format!("{OUTLINES} WHERE cid = ? AND dep_key = ? {NEWEST_FIRST} LIMIT 1");
        self.first(&sql, params![cid, dep_key], outline)
    }
}

impl Transaction<'_> {
    /// Gives `retry` a spare of each result of the tree `earlier` that it might reuse.
    pub fn copy_results(&self, earlier: RunId, retry: &Run) -> Result<()> {
        let sql = format!("{OUTLINES} WHERE cid = ? AND parent_run_id IS NOT NULL {NEWEST_FIRST}");
        let mut to_copy = Vec::new();
        let mut dep_keys = HashSet::new();
        let mut steps: HashMap<RunId, HashMap<CallKey, CallOutline>> = HashMap::new();
        let calls = self.all(&sql, [earlier], outline)?;
        let mut attempts: HashMap<RunId, u32> = HashMap::new();
        for call in &calls {
            let last = attempts.entry(call.parent_run_id).or_default();
            *last = call.parent_attempt.max(*last);
        }

        for call in calls {
            // Each attempt starts from nothing, so the results of two do not fit together.
            let last_attempt = attempts[&call.parent_run_id];
            let is_of_last_attempt = last_attempt <= 1 || call.parent_attempt == last_attempt;
            let is_step = matches!(call.key.list(), Some(StepList::Deps | StepList::Steps));
            if let Some(dep_key) = &call.dep_key {
                // A dependency is found wherever it is, so all of them go under the root.
                if dep_keys.insert(dep_key.clone()) {
                    to_copy.push((call, retry.run_id));
                }
            } else if is_step && is_of_last_attempt {
                let siblings = steps.entry(call.parent_run_id).or_default();
                siblings.entry(call.key.clone()).or_insert(call);
            }
        }

        let mut steps_below = |old_parent: RunId, new_parent: RunId| {
            let mut calls = Vec::from_iter(steps.remove(&old_parent).unwrap_or_default());
            calls.sort_by_key(|(_, call)| std::cmp::Reverse(call.mark));
            calls.into_iter().map(move |(_, call)| (call, new_parent))
        };
        to_copy.splice(..0, steps_below(earlier, retry.run_id));
        while let Some((call, parent)) = to_copy.pop() {
            let copy = self.copy_call(call.run_id, retry.cid, parent, SPARE)?;
            // A call that succeeded is reused whole or repeated whole.
            if !call.status.is_success() {
                to_copy.extend(steps_below(call.run_id, copy));
            }
        }
        Ok(())
    }

    /// Copies one call that has ended, without its log and its own calls, and returns the copy's
    /// id.
    pub fn copy_call(
        &self,
        call: RunId,
        cid: RunId,
        parent: RunId,
        parent_attempt: u32,
    ) -> Result<RunId> {
        const SAME: &str = "tool_name, display_name, call, item, dep_key, catalog, status, skip_reason, error, hint, exit_code, \
            attempts, queued_at, changed_at, started_at, completed_at, duration_seconds, card_id, container_slug, scope, \
            whole_scope, output, whole_output, output_truncated, rerun_reason, made, ran_on";
        let sql = format!(
            "INSERT INTO runs (run_id, cid, parent_run_id, parent_attempt, age, retry_of, trigger_name, caller, {SAME})
             SELECT ?2, ?3, ?4, ?5, age + 1, iif(age > 0, retry_of, run_id),
                    (SELECT trigger_name FROM runs WHERE run_id = ?3), (SELECT caller FROM runs WHERE run_id = ?3), {SAME}
             FROM runs WHERE run_id = ?1"
        );
        let copy = RunId::generate();
        self.execute(&sql, params![call, copy, cid, parent, parent_attempt])?;
        Ok(copy)
    }

    /// Makes a spare the result of a call, which is then not run.
    pub fn keep_spare(&self, spare: RunId, call: &Run, parent_attempt: u32) -> Result<()> {
        self.execute(
            "UPDATE runs SET parent_run_id = ?, parent_attempt = ?, call = ?, item = ? WHERE run_id = ?",
            params![call.parent_run_id, parent_attempt, call.call, call.item.as_ref().map(Json), spare],
        )
    }

    /// Moves the spares below a spare that failed to the call that repeats it.
    pub fn move_spares(&self, spare: RunId, call: &Run) -> Result<()> {
        self.execute(
            "UPDATE runs SET parent_run_id = ? WHERE cid = ? AND parent_run_id = ?",
            [call.run_id, call.cid, spare],
        )
    }
}
