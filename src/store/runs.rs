//! Writing runs as they change, and reading back what is needed to resume or recover them.

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::columns::{Json, Time, json, optional_json};
use super::{Owner, Store};
use crate::domain::{Run, RunId, Status, Usage};
use crate::error::Result;

/// The columns that `read_run` takes, less the output.
pub(super) const RUN_COLUMNS: &str = "run_id, tool_name, display_name, trigger_name, status, scope, error, hint, exit_code, \
    queued_at, started_at, completed_at, duration_seconds, scheduled_for, parent_run_id, cid, call, attempts, session_id, \
    card_id, container_slug, retry_of, output_truncated, input_tokens, output_tokens";

/// Reads `RUN_COLUMNS` followed by an output column.
pub(super) fn read_run(row: &Row) -> rusqlite::Result<Run> {
    let tokens = |index: usize| row.get(index).map(i64::cast_unsigned);
    Ok(Run {
        run_id: row.get(0)?,
        tool_name: row.get(1)?,
        display_name: row.get(2)?,
        trigger_name: row.get(3)?,
        status: row.get(4)?,
        scope: json(row, 5)?,
        error: row.get(6)?,
        hint: row.get(7)?,
        exit_code: row.get(8)?,
        queued_at: row.get(9)?,
        started_at: row.get(10)?,
        completed_at: row.get(11)?,
        duration_seconds: row.get(12)?,
        scheduled_for: row.get(13)?,
        parent_run_id: row.get(14)?,
        cid: row.get(15)?,
        call: row.get(16)?,
        attempts: row.get(17)?,
        session_id: row.get(18)?,
        card_id: row.get(19)?,
        container_slug: row.get(20)?,
        retry_of: row.get(21)?,
        output_truncated: row.get(22)?,
        usage: Usage { input_tokens: tokens(23)?, output_tokens: tokens(24)? },
        output: optional_json(row, 25)?.unwrap_or_default(),
        children: None,
    })
}

/// An earlier call of a run, with its whole output where that was kept.
pub struct StoredCall {
    pub run: Run,
    pub parent_attempt: u32,
}

/// A tree of calls that has not ended.
pub struct OpenTree {
    pub cid: RunId,
    pub status: Status,
    pub owner: Owner,
}

/// `status <> 'completed'` lets the partial index serve.
const IS_OPEN: &str = "status <> 'completed' AND status IN ('queued', 'running', 'awaiting_approval')";

impl Store {
    /// Records the root of a tree as this process's. `origin` is what resuming it will need.
    pub fn add_root(&self, run: &Run, origin: &impl Serialize) -> Result<()> {
        self.add_run(run, Some(self.owner()?), Some(Json(origin)), 0)
    }

    pub fn add_call(&self, run: &Run, parent_attempt: u32) -> Result<()> {
        self.add_run(run, None, None::<Json<()>>, parent_attempt)
    }

    fn add_run(
        &self,
        run: &Run,
        owner: Option<Owner>,
        origin: Option<Json<impl Serialize>>,
        parent_attempt: u32,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO runs (run_id, cid, parent_run_id, tool_name, status, owner, queued_at, changed_at, display_name,
                               trigger_name, scheduled_for, call, parent_attempt, retry_of, origin, scope)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
            params![
                run.run_id, run.cid, run.parent_run_id, run.tool_name, run.status, owner, Time(run.queued_at), run.display_name,
                run.trigger_name, run.scheduled_for.map(Time), run.call, parent_attempt, run.retry_of, origin, Json(&run.scope),
            ],
        )
        .map(drop)
    }

    /// Writes what can change in a run. One that has a final status keeps it: then this gives false.
    pub fn update_run(&self, run: &Run, whole_output: Option<&Value>) -> Result<bool> {
        let changed = self.execute(
            "UPDATE runs SET status = ?, changed_at = ?, started_at = ?, completed_at = ?, duration_seconds = ?, attempts = ?,
                    exit_code = ?, session_id = ?, card_id = ?, container_slug = ?, input_tokens = ?, output_tokens = ?,
                    output_truncated = ?, error = ?, hint = ?, output = ?, whole_output = ?, process_group = NULL
             WHERE run_id = ? AND completed_at IS NULL",
            params![
                run.status, Time::now(), run.started_at.map(Time), run.completed_at.map(Time), run.duration_seconds, run.attempts,
                run.exit_code, run.session_id, run.card_id, run.container_slug, run.usage.input_tokens.cast_signed(),
                run.usage.output_tokens.cast_signed(), run.output_truncated, run.error, run.hint,
                (!run.output.is_null()).then_some(Json(&run.output)), whole_output.map(Json), run.run_id,
            ],
        )?;
        Ok(changed == 1)
    }

    pub fn set_process_group(&self, run_id: RunId, group: &impl Serialize) -> Result<()> {
        self.execute("UPDATE runs SET process_group = ? WHERE run_id = ?", params![Json(group), run_id])
            .map(drop)
    }

    pub fn process_group<T: DeserializeOwned>(&self, run_id: RunId) -> Result<Option<T>> {
        Ok(self
            .first("SELECT process_group FROM runs WHERE run_id = ?", [run_id], |row| optional_json(row, 0))?
            .flatten())
    }

    pub fn origin<T: DeserializeOwned>(&self, cid: RunId) -> Result<Option<T>> {
        Ok(self
            .first("SELECT origin FROM runs WHERE run_id = ?", [cid], |row| optional_json(row, 0))?
            .flatten())
    }

    /// Nothing will resume a tree that completed.
    pub fn drop_whole_outputs(&self, cid: RunId) -> Result<()> {
        let sql = "UPDATE runs SET whole_output = NULL WHERE cid = ? AND parent_run_id IS NOT NULL AND whole_output IS NOT NULL";
        self.execute(sql, [cid]).map(drop)
    }

    /// The direct calls of a run, oldest first.
    pub fn calls_of(&self, parent: &Run) -> Result<Vec<StoredCall>> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, coalesce(whole_output, output), whole_output IS NOT NULL, parent_attempt
             FROM runs WHERE cid = ? AND parent_run_id = ? ORDER BY seq"
        );
        self.all(&sql, [parent.cid, parent.run_id], |row| {
            let mut run = read_run(row)?;
            run.output_truncated &= !row.get::<_, bool>(26)?;
            Ok(StoredCall { run, parent_attempt: row.get(27)? })
        })
    }

    pub fn open_calls_of(&self, parent: &Run) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, output FROM runs WHERE cid = ? AND parent_run_id = ? AND completed_at IS NULL"
        );
        self.all(&sql, [parent.cid, parent.run_id], read_run)
    }

    pub fn open_trees(&self) -> Result<Vec<OpenTree>> {
        let sql = format!(
            "SELECT cid, status, owner FROM runs WHERE {IS_OPEN} AND parent_run_id IS NULL ORDER BY seq"
        );
        self.all(&sql, [], |row| Ok(OpenTree { cid: row.get(0)?, status: row.get(1)?, owner: row.get(2)? }))
    }

    pub fn owner_of(&self, cid: RunId) -> Result<Option<Owner>> {
        Ok(self.first("SELECT owner FROM runs WHERE run_id = ?", [cid], |row| row.get(0))?.flatten())
    }

    /// Makes a parked tree this process's. Of several that try, one succeeds.
    pub fn claim_parked(&self, cid: RunId) -> Result<bool> {
        let sql = "UPDATE runs SET status = 'queued', owner = ?, changed_at = ? WHERE run_id = ? AND status = 'awaiting_approval'";
        Ok(self.execute(sql, params![self.owner()?, Time::now(), cid])? == 1)
    }
}
