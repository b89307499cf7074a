//! Writing runs as they change, and reading back what is needed to resume or recover them.

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, Time, input, optional_json};
use super::{Owner, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId, Sealed, Status, Usage};
use crate::error::Result;

/// The columns that `read_run` takes, less the output.
pub(super) const RUN_COLUMNS: &str = "run_id, tool_name, display_name, trigger_name, status, scope, error, hint, exit_code, \
    queued_at, started_at, completed_at, duration_seconds, scheduled_for, parent_run_id, cid, call, attempts, session_id, \
    card_id, container_slug, retry_of, output_truncated, input_tokens, output_tokens, log_missing, caller, cost";

/// Reads `RUN_COLUMNS` followed by an output column.
pub(super) fn read_run(row: &Row) -> rusqlite::Result<Run> {
    let tokens = |index: usize| row.get(index).map(i64::cast_unsigned);
    Ok(Run {
        run_id: row.get(0)?,
        tool_name: row.get(1)?,
        display_name: row.get(2)?,
        trigger_name: row.get(3)?,
        status: row.get(4)?,
        scope: input(row, 5)?,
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
        usage: Usage {
            input_tokens: tokens(23)?,
            output_tokens: tokens(24)?,
        },
        log_missing: row.get(25)?,
        caller: optional_json(row, 26)?,
        cost: row.get(27)?,
        output: optional_json(row, 28)?.unwrap_or_default(),
        children: None,
    })
}

/// What is written once, with a run's first row.
#[derive(Default)]
pub struct Birth {
    /// Of a root, unless it waits in the queue.
    pub owner: Option<Owner>,
    /// Of a root: what resuming it will need.
    pub origin: Option<serde_json::Value>,
    pub parent_attempt: u32,
    pub whole_scope: Option<Sealed>,
}

/// What a later resumption or retry needs, beyond what history shows.
#[derive(Default)]
pub struct Keepsakes {
    /// Where the output was cut or masked.
    pub whole_output: Option<Sealed>,
    pub bookmarks: Option<Sealed>,
}

/// An earlier call of a run, without its input and output, which may be large.
#[derive(Clone)]
pub struct CallOutline {
    pub key: String,
    pub run_id: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub has_started: bool,
    pub parent_attempt: u32,
}

/// `status <> 'completed'` lets the partial index serve.
const IS_DRIVEN: &str =
    "status <> 'completed' AND status IN ('queued', 'running') AND owner IS NOT NULL";

impl Store {
    pub fn whole_scope(&self, run_id: RunId) -> Result<Option<Sealed>> {
        Ok(self
            .first(
                "SELECT whole_scope FROM runs WHERE run_id = ?",
                [run_id],
                |row| row.get(0),
            )?
            .flatten())
    }

    pub fn keepsakes(&self, run_id: RunId) -> Result<Keepsakes> {
        let read = |row: &Row| {
            Ok(Keepsakes {
                whole_output: row.get(0)?,
                bookmarks: row.get(1)?,
            })
        };
        let sql = "SELECT whole_output, bookmarks FROM runs WHERE run_id = ?";
        Ok(self.first(sql, [run_id], read)?.unwrap_or_default())
    }

    /// The first thing sealed in a tree that `is_wanted`.
    pub fn find_sealed(
        &self,
        cid: RunId,
        is_wanted: impl Fn(&Sealed) -> bool,
    ) -> Result<Option<Sealed>> {
        let sql = "SELECT whole_scope, whole_output, bookmarks FROM runs
                   WHERE run_id = ?1 OR (cid = ?1 AND parent_run_id IS NOT NULL)";
        let read = |row: &Row| {
            let columns: [Option<Sealed>; 3] = [row.get(0)?, row.get(1)?, row.get(2)?];
            Ok(columns.into_iter().flatten().find(&is_wanted))
        };
        Ok(self
            .find(sql, [cid], read, |found| Ok(found.is_some()))?
            .flatten())
    }

    pub fn process_group<T: DeserializeOwned>(&self, run_id: RunId) -> Result<Option<T>> {
        Ok(self
            .first(
                "SELECT process_group FROM runs WHERE run_id = ?",
                [run_id],
                |row| optional_json(row, 0),
            )?
            .flatten())
    }

    pub fn origin<T: DeserializeOwned>(&self, cid: RunId) -> Result<Option<T>> {
        Ok(self
            .first("SELECT origin FROM runs WHERE run_id = ?", [cid], |row| {
                optional_json(row, 0)
            })?
            .flatten())
    }

    /// The direct calls of a run, oldest first.
    pub fn calls_of(&self, parent: &Run) -> Result<Vec<CallOutline>> {
        let sql = "SELECT call, run_id, tool_name, status, started_at IS NOT NULL, parent_attempt
                   FROM runs WHERE cid = ? AND parent_run_id = ? ORDER BY seq";
        self.all(sql, [parent.cid, parent.run_id], |row| {
            let (key, run_id, tool_name, status, has_started, parent_attempt) = row.try_into()?;
            Ok(CallOutline {
                key,
                run_id,
                tool_name,
                status,
                has_started,
                parent_attempt,
            })
        })
    }

    /// A tree's runs of a tool as a dependency of callers in this sandbox folder, newest first.
    pub fn runs_as_dependency(
        &self,
        cid: RunId,
        tool: &Name,
        container: Option<&str>,
    ) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, NULL FROM runs
             WHERE cid = ? AND parent_run_id IS NOT NULL AND +tool_name = ? AND call LIKE 'deps:%'
               AND ? IS (SELECT container_slug FROM runs AS caller WHERE caller.run_id = runs.parent_run_id)
             ORDER BY seq DESC"
        );
        self.all(&sql, params![cid, tool, container], read_run)
    }

    /// The calls of a tree that have not ended, at any depth, newest first: so each comes before its caller.
    pub fn open_calls(&self, cid: RunId) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, output FROM runs
             WHERE cid = ? AND parent_run_id IS NOT NULL AND completed_at IS NULL ORDER BY seq DESC"
        );
        self.all(&sql, [cid], read_run)
    }

    /// Everyone who has a tree, a claimed job or a waiting one. `None` among them says that a request for
    /// approval has expired. It is all one statement, as every command starts with it.
    pub fn owners(&self, now: Timestamp) -> Result<Vec<Option<Owner>>> {
        let sql = format!(
            "SELECT owner FROM runs WHERE {IS_DRIVEN}
             UNION ALL SELECT owner FROM jobs INDEXED BY jobs_claimed WHERE owner IS NOT NULL
             UNION ALL SELECT keeper FROM jobs INDEXED BY jobs_first WHERE is_first AND keeper <> 0
             UNION ALL SELECT NULL FROM approvals WHERE decision IS NULL AND expires_at <= ?"
        );
        self.all(&sql, [Time(now)], |row| row.get(0))
    }

    /// The roots that an owner is driving.
    pub fn trees_of(&self, owner: Owner) -> Result<Vec<RunId>> {
        self.all(
            &format!("SELECT cid FROM runs WHERE {IS_DRIVEN} AND owner = ?"),
            [owner],
            |row| row.get(0),
        )
    }

    /// Whether a root is parked or in the queue, so that nobody is driving it.
    pub fn is_at_rest(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM runs
                   WHERE run_id = ? AND (status = 'awaiting_approval' OR (status = 'queued' AND owner IS NULL))";
        Ok(self.first(sql, [cid], |_| Ok(()))?.is_some())
    }
}

impl Transaction<'_> {
    /// Writes a run as running if it is, and else as queued.
    pub fn add_run(&self, run: &Run, birth: &Birth) -> Result<()> {
        let status = if run.status == Status::Running {
            run.status
        } else {
            Status::Queued
        };
        self.execute(
            "INSERT INTO runs (run_id, cid, parent_run_id, tool_name, status, owner, queued_at, changed_at, started_at,
                               attempts, container_slug, display_name, trigger_name, scheduled_for, call, parent_attempt,
                               retry_of, origin, scope, whole_scope, caller)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run.run_id, run.cid, run.parent_run_id, run.tool_name, status, birth.owner, Time(run.queued_at),
                Time(run.started_at.unwrap_or(run.queued_at)), run.started_at.map(Time), run.attempts, run.container_slug,
                run.display_name, run.trigger_name, run.scheduled_for.map(Time), run.call, birth.parent_attempt,
                run.retry_of, birth.origin, Json(&run.scope), birth.whole_scope, run.caller.as_ref().map(Json),
            ],
        )
    }

    /// Writes what can change in a run. One that has a final status keeps it: then this gives false.
    pub fn update_run(&self, run: &Run, keepsakes: &Keepsakes) -> Result<bool> {
        let changed = self.count_changes(
            "UPDATE runs SET status = ?, changed_at = ?, started_at = ?, completed_at = ?, duration_seconds = ?, attempts = ?,
                    exit_code = ?, session_id = ?, card_id = ?, container_slug = ?, input_tokens = ?, output_tokens = ?,
                    output_truncated = ?, error = ?, hint = ?, output = ?, whole_output = ?, bookmarks = ?,
                    log_missing = ?, process_group = NULL
             WHERE run_id = ? AND completed_at IS NULL",
            params![
                run.status, Time(self.now()), run.started_at.map(Time), run.completed_at.map(Time), run.duration_seconds, run.attempts,
                run.exit_code, run.session_id, run.card_id, run.container_slug, run.usage.input_tokens.cast_signed(),
                run.usage.output_tokens.cast_signed(), run.output_truncated, run.error, run.hint,
                (!run.output.is_null()).then_some(Json(&run.output)), keepsakes.whole_output, keepsakes.bookmarks,
                run.log_missing, run.run_id,
            ],
        )?;
        if changed == 1 && run.status.is_final() && run.started_at.is_none() {
            self.void_approval(run.run_id)?;
        }
        Ok(changed == 1)
    }

    /// For a call that has not started, whose input has come out differently this time.
    pub fn replace_scope(&self, run: &Run, whole_scope: Option<&Sealed>) -> Result<()> {
        let sql = "UPDATE runs SET scope = ?, whole_scope = ? WHERE run_id = ?";
        self.execute(sql, params![Json(&run.scope), whole_scope, run.run_id])
    }

    pub fn set_process_group(&self, run_id: RunId, group: &impl Serialize) -> Result<()> {
        self.execute(
            "UPDATE runs SET process_group = ? WHERE run_id = ?",
            params![Json(group), run_id],
        )
    }

    /// Nothing will resume a tree that completed. A retry from one of its steps must still not be given a masked value.
    pub fn drop_whole_outputs(&self, cid: RunId) -> Result<()> {
        let sql = "UPDATE runs SET whole_output = NULL WHERE cid = ? AND parent_run_id IS NOT NULL AND NOT instr(whole_output, char(1))";
        self.execute(sql, [cid])
    }

    /// Gives a parked tree to an owner, or with `None` to the queue. Of several that try, one succeeds.
    pub fn unpark(&self, cid: RunId, owner: Option<Owner>) -> Result<bool> {
        let sql = "UPDATE runs SET status = 'queued', owner = ?, changed_at = ? WHERE run_id = ? AND status = 'awaiting_approval'";
        Ok(self.count_changes(sql, params![owner, Time(self.now()), cid])? == 1)
    }

    /// Takes a tree that waits in the queue, unless it has been cancelled.
    pub fn adopt_tree(&self, cid: RunId, owner: Owner) -> Result<bool> {
        let sql =
            "UPDATE runs SET owner = ? WHERE run_id = ? AND status = 'queued' AND owner IS NULL";
        Ok(self.count_changes(sql, params![owner, cid])? == 1)
    }
}
