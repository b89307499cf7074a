//! Writes runs as they change, and reads back what is needed to resume or recover them.

use std::collections::BTreeSet;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, SqlTime, input, optional_json};
use super::locks::{Contender, holder_ahead};
use super::{Owner, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Ending, Run, RunId, Sealed, State, Status, Usage};
use crate::error::{Error, Result};

/// The columns that `read_run` takes, less the output.
pub(super) const RUN_COLUMNS: &str = concat!(
    "run_id, tool_name, display_name, trigger_name, status, scope, error, hint, exit_code, queued_at, started_at,
     completed_at, duration_seconds, scheduled_for, parent_run_id, cid, call, attempts, session_id, card_id,
     container_slug, retry_of, output_truncated, input_tokens, output_tokens, log_missing, caller, cost, skip_reason,
     age > 0, ",
    holder_ahead!(),
    ", rerun_reason, made, ran_on, item"
);

/// Reads `RUN_COLUMNS` followed by an output column.
pub(super) fn read_run(row: &Row) -> rusqlite::Result<Run> {
    let tokens = |index: usize| row.get(index).map(i64::cast_unsigned);
    let status = row.get(4)?;
    let state = match Ending::from_parts(status, row.get(6)?, row.get(28)?) {
        Some(ending) => State::Ended {
            at: row.get(11)?,
            ending,
        },
        None if status == Status::Running => State::Running,
        None if status == Status::AwaitingApproval => State::AwaitingApproval,
        None => State::Queued,
    };
    let hint = read_hint(row, 7, 30)?;
    Ok(Run {
        run_id: row.get(0)?,
        tool_name: row.get(1)?,
        display_name: row.get(2)?,
        trigger_name: row.get(3)?,
        state,
        scope: input(row, 5)?,
        hint,
        exit_code: row.get(8)?,
        queued_at: row.get(9)?,
        started_at: row.get(10)?,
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
        kept: row.get(29)?,
        rerun_reason: row.get(31)?,
        made: optional_json(row, 32)?,
        ran_on: row.get(33)?,
        item: optional_json(row, 34)?,
        output: optional_json(row, 35)?.unwrap_or_default(),
        children: None,
    })
}

/// Reads a run's hint. That of a run which waits for a lock names whoever holds the lock now.
pub(super) fn read_hint(row: &Row, own: usize, holder: usize) -> rusqlite::Result<Option<String>> {
    match optional_json::<Contender>(row, holder)? {
        Some(holder) => Ok(Some(holder.waiters_hint())),
        None => row.get(own),
    }
}

/// What is written once, with a run's first row.
#[derive(Default)]
pub struct NewRun {
    /// A root's owner, unless it waits in the queue.
    pub owner: Option<Owner>,
    /// What is needed to resume a root.
    pub origin: Option<serde_json::Value>,
    pub parent_attempt: u32,
    pub whole_scope: Option<Sealed>,
    pub dep_key: Option<String>,
    /// The spare that failed, and whose own spares this call takes over.
    pub repeats: Option<RunId>,
}

/// What a later resumption or retry needs, beyond what history shows.
#[derive(Default)]
pub struct ResumeData {
    /// The whole output, if the one in history was cut or masked.
    pub whole_output: Option<Sealed>,
    pub bookmarks: Option<Sealed>,
}

/// Something that recovery has to look at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecoveryCandidate {
    /// An owner that has a tree, a claimed job or a waiting one, and may have died.
    Owner(Owner),
    /// A queued `finally` that has no keeper.
    UnkeptCleanup,
    /// A request for approval that nobody decided in time.
    ExpiredRequest,
}

/// SQL for a run that an owner is driving. `status <> 'completed'` lets SQLite use the partial
/// index.
const IS_DRIVEN: &str =
    "status <> 'completed' AND status IN ('queued', 'running') AND owner IS NOT NULL";

/// SQL for a root's `origin` once it has completed. Only a retry reads it then, and the row has its
/// trigger and its slot. It is cut down because a job that runs each minute leaves half a million a
/// year.
pub(super) const SHORT_ORIGIN: &str =
    "json_remove(origin, '$.now', '$.trigger', '$.scheduled_for', '$.caller_dir', '$.grants',
    '$.event_depth', '$.links', '$.when_broken', '$.fresh', '$.force', '$.model_is_optional')";

impl Store {
    pub fn status_of(&self, run_id: RunId) -> Result<Option<Status>> {
        let sql = "SELECT status FROM runs WHERE run_id = ?";
        self.first(sql, [run_id], |row| row.get(0))
    }

    pub fn whole_scope(&self, run_id: RunId) -> Result<Option<Sealed>> {
        let sql = "SELECT whole_scope FROM runs WHERE run_id = ?";
        Ok(self.first(sql, [run_id], |row| row.get(0))?.flatten())
    }

    pub fn catalog_id(&self, run_id: RunId) -> Result<Option<i64>> {
        let sql = "SELECT catalog FROM runs WHERE run_id = ?";
        Ok(self.first(sql, [run_id], |row| row.get(0))?.flatten())
    }

    pub fn resume_data(&self, run_id: RunId) -> Result<ResumeData> {
        let read = |row: &Row| {
            Ok(ResumeData {
                whole_output: row.get(0)?,
                bookmarks: row.get(1)?,
            })
        };
        let sql = "SELECT whole_output, bookmarks FROM runs WHERE run_id = ?";
        Ok(self.first(sql, [run_id], read)?.unwrap_or_default())
    }

    /// The first sealed value in a tree that `is_wanted`. A spare may never be used, so it does not
    /// count.
    pub fn find_sealed(
        &self,
        cid: RunId,
        is_wanted: impl Fn(&Sealed) -> bool,
    ) -> Result<Option<Sealed>> {
        let sql = "SELECT whole_scope, whole_output, bookmarks FROM runs
                   WHERE run_id = ?1 OR (cid = ?1 AND parent_run_id IS NOT NULL AND parent_attempt > 0)";
        let read = |row: &Row| {
            let columns: [Option<Sealed>; 3] = [row.get(0)?, row.get(1)?, row.get(2)?];
            Ok(columns.into_iter().flatten().find(&is_wanted))
        };
        Ok(self
            .find(sql, [cid], read, |found| Ok(found.is_some()))?
            .flatten())
    }

    pub fn process_group<T: DeserializeOwned>(&self, run_id: RunId) -> Result<Option<T>> {
        let sql = "SELECT process_group FROM runs WHERE run_id = ?";
        let group = self.first(sql, [run_id], |row| optional_json(row, 0))?;
        Ok(group.flatten())
    }

    pub fn remote_job<T: DeserializeOwned>(&self, run_id: RunId) -> Result<Option<T>> {
        let sql = "SELECT remote_job FROM runs WHERE run_id = ?";
        let job = self.first(sql, [run_id], |row| optional_json(row, 0))?;
        Ok(job.flatten())
    }

    pub fn origin<T: DeserializeOwned>(&self, cid: RunId) -> Result<Option<T>> {
        let sql = "SELECT iif(origin ->> 'now' IS NOT NULL, origin, json_patch(json_object('now', queued_at, 'trigger', trigger_name,
                       'scheduled_for', scheduled_for, 'event_depth', 0), origin))
                   FROM runs WHERE run_id = ?";
        let origin = self.first(sql, [cid], |row| optional_json(row, 0))?;
        Ok(origin.flatten())
    }

    /// The runs from the root down to `run`.
    pub fn path_to(&self, run: &Run) -> Result<Vec<Run>> {
        let mut path = vec![run.clone()];
        while let Some(parent) = path[0].parent_run_id {
            let removed = || Error::failed(format!("run {} has been removed", parent.short()));
            path.insert(0, self.run(parent)?.ok_or_else(removed)?);
        }
        Ok(path)
    }

    /// The calls of a tree that have not ended, at any depth, newest first: so each comes before its caller.
    pub fn open_calls(&self, cid: RunId) -> Result<Vec<Run>> {
        let sql = "SELECT run_id FROM runs
                   WHERE cid = ? AND parent_run_id IS NOT NULL AND completed_at IS NULL ORDER BY seq DESC";
        let mut calls = Vec::new();
        for run_id in self.all(sql, [cid], |row| row.get(0))? {
            calls.extend(self.run(run_id)?);
        }
        Ok(calls)
    }

    /// Finds what recovery has to look at. It is all one statement, as every command starts with
    /// it.
    pub fn recovery_candidates(&self, now: Timestamp) -> Result<BTreeSet<RecoveryCandidate>> {
        let sql = format!(
            "SELECT owner FROM runs WHERE {IS_DRIVEN}
             UNION ALL SELECT owner FROM jobs INDEXED BY jobs_claimed WHERE owner IS NOT NULL
             UNION ALL SELECT keeper FROM jobs INDEXED BY jobs_first WHERE is_first AND (keeper <> 0 OR kind = 'cleanup')
             UNION ALL SELECT NULL FROM approvals WHERE decision IS NULL AND expires_at <= ?"
        );
        let candidates = self.all(&sql, [SqlTime(now)], |row| {
            Ok(match row.get(0)? {
                Some(Owner::NOBODY) => RecoveryCandidate::UnkeptCleanup,
                Some(owner) => RecoveryCandidate::Owner(owner),
                None => RecoveryCandidate::ExpiredRequest,
            })
        })?;
        Ok(candidates.into_iter().collect())
    }

    /// The roots that an owner is driving.
    pub fn trees_of(&self, owner: Owner) -> Result<Vec<RunId>> {
        let sql = format!("SELECT cid FROM runs WHERE {IS_DRIVEN} AND owner = ?");
        self.all(&sql, [owner], |row| row.get(0))
    }

    /// Whether the tree was claimed through this lock file. It is false in a copy of the state
    /// folder, whose lock file cannot say whether the owner lives. A run of format 1 or 2 named no
    /// lock file, and may be in a copy.
    pub fn was_claimed_here(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE run_id = ? AND lock_file = ?";
        let parameters = params![cid, self.lock_file.identity()];
        self.has_row(sql, parameters)
    }

    /// Whether a root is parked, in the queue or going on elsewhere, so that nobody is driving it.
    pub fn is_at_rest(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM runs
                   WHERE run_id = ? AND (status = 'awaiting_approval' OR (status IN ('queued', 'running') AND owner IS NULL))";
        self.has_row(sql, [cid])
    }
}

impl Transaction<'_> {
    /// Adds to the `vars` that a tree goes on with, and is retried with.
    pub fn keep_vars(&self, cid: RunId, vars: &crate::domain::Object) -> Result<()> {
        let sql = "UPDATE runs SET origin = json_patch(origin, ?2) WHERE run_id = ?1 AND origin <> json_patch(origin, ?2)";
        let patch = serde_json::json!({"vars": vars}).to_string();
        self.execute(sql, rusqlite::params![cid, patch])
    }

    /// Writes a run as running if it is, and else as queued.
    pub fn add_run(&self, run: &Run, new: &NewRun, catalog: Option<i64>) -> Result<()> {
        let status = match run.state {
            State::Running => Status::Running,
            _ => Status::Queued,
        };
        let lock_file = if new.owner.is_some() {
            self.lock_file.identity()
        } else {
            None
        };
        self.execute(
            "INSERT INTO runs (run_id, cid, parent_run_id, tool_name, status, owner, lock_file, queued_at, changed_at,
                               started_at, attempts, container_slug, display_name, trigger_name, scheduled_for, call,
                               parent_attempt, retry_of, origin, scope, whole_scope, caller, dep_key, catalog, item)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run.run_id,
                run.cid,
                run.parent_run_id,
                run.tool_name,
                status,
                new.owner,
                lock_file,
                SqlTime(run.queued_at),
                SqlTime(run.started_at.unwrap_or(run.queued_at)),
                run.started_at.map(SqlTime),
                run.attempts,
                run.container_slug,
                run.display_name,
                run.trigger_name,
                run.scheduled_for.map(SqlTime),
                run.call,
                new.parent_attempt,
                run.retry_of,
                new.origin,
                Json(&run.scope),
                new.whole_scope,
                run.caller.as_ref().map(Json),
                new.dep_key,
                catalog,
                run.item.as_ref().map(Json),
            ],
        )?;
        match new.repeats {
            Some(spare) => self.move_spares(spare, run),
            None => Ok(()),
        }
    }

    /// Writes what can change in a run. Returns false for a run that has a final status, which it
    /// keeps. Bookmarks stay until there are new ones or the run ends.
    pub fn update_run(&self, run: &Run, data: &ResumeData, catalog: Option<i64>) -> Result<bool> {
        let changed = self.count_changes(
            &format!("UPDATE runs SET completed_at = ?1, bookmarks = iif(?1 IS NULL, ifnull(?2, bookmarks), NULL), status = ?,
                    skip_reason = ?, error = ?, changed_at = ?, started_at = ?, duration_seconds = ?, attempts = ?,
                    exit_code = ?, session_id = ?, card_id = ?, container_slug = ?, input_tokens = ?, output_tokens = ?,
                    output_truncated = ?, hint = ?, output = ?, whole_output = ?, log_missing = ?, made = ?,
                    catalog = ifnull(?, catalog), process_group = NULL,
                    origin = iif(?3 = 'completed', {SHORT_ORIGIN}, origin)
             WHERE run_id = ? AND completed_at IS NULL"),
            params![
                run.state.ended_at().map(SqlTime),
                data.bookmarks,
                run.status(),
                run.skip_reason(),
                run.error(),
                SqlTime(self.now()),
                run.started_at.map(SqlTime),
                run.duration_seconds,
                run.attempts,
                run.exit_code,
                run.session_id,
                run.card_id,
                run.container_slug,
                run.usage.input_tokens.cast_signed(),
                run.usage.output_tokens.cast_signed(),
                run.output_truncated,
                run.hint,
                (!run.output.is_null()).then_some(Json(&run.output)),
                data.whole_output,
                run.log_missing,
                run.made.as_ref().map(Json),
                catalog,
                run.run_id,
            ],
        )?;
        Ok(changed == 1)
    }

    /// Replaces the input of a call that has not started, when it has come out differently this
    /// time.
    pub fn replace_input(&self, run: &Run, new: &NewRun) -> Result<()> {
        self.execute(
            "UPDATE runs SET scope = ?, whole_scope = ?, dep_key = ? WHERE run_id = ?",
            params![Json(&run.scope), new.whole_scope, new.dep_key, run.run_id],
        )
    }

    pub fn set_hint(&self, run_id: RunId, hint: &str) -> Result<()> {
        let sql = "UPDATE runs SET hint = ?1 WHERE run_id = ?2 AND hint IS NOT ?1";
        self.execute(sql, params![hint, run_id])
    }

    /// Keeps a tree from being retried, because some of what it did is not on record.
    pub fn forbid_retry(&self, cid: RunId) -> Result<()> {
        let sql = "UPDATE runs SET origin = json_set(origin, '$.is_input_lost', json('true')) WHERE run_id = ?";
        self.execute(sql, [cid])
    }

    pub fn set_remote_job(&self, run: &Run, job: &impl Serialize) -> Result<()> {
        let sql = "UPDATE runs SET ran_on = ?, remote_job = ? WHERE run_id = ?";
        self.execute(sql, params![run.ran_on, Json(job), run.run_id])
    }

    pub fn set_process_group(&self, run_id: RunId, group: &impl Serialize) -> Result<()> {
        let sql = "UPDATE runs SET process_group = ? WHERE run_id = ?";
        self.execute(sql, params![Json(group), run_id])
    }

    /// Drops the whole outputs of a completed tree's calls, since nothing will resume it. Those
    /// with a secret stay, as a retry from one of its steps must not be given a masked value.
    pub fn drop_whole_outputs(&self, cid: RunId) -> Result<()> {
        let sql = "UPDATE runs SET whole_output = NULL
                   WHERE cid = ? AND parent_run_id IS NOT NULL AND NOT instr(whole_output, char(1))";
        self.execute(sql, [cid])
    }

    /// Gives a tree to an owner, or with `None` to the queue.
    pub fn set_owner(&self, cid: RunId, owner: Option<Owner>) -> Result<()> {
        self.execute(
            "UPDATE runs SET owner = ?, lock_file = ? WHERE run_id = ?",
            params![owner, self.lock_file.identity(), cid],
        )?;
        self.wake_waiters_behind(cid)
    }
}
