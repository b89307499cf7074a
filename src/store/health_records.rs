//! Each trigger's health record: when it last succeeded, and what has gone wrong since.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, SqlTime, json, optional_json};
use super::days::HAS_LOCKED_OUT_CALL;
use super::{Slot, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId, Span, Status, Trigger};
use crate::error::Result;

/// How many of a tool's runs are looked through for the failures of those by hand.
const RECENT_RUNS: u32 = 200;

/// What is stored of a trigger's successes and failures.
#[derive(Debug, Default)]
pub struct HealthRecord {
    pub enabled_at: Option<Timestamp>,
    /// When the trigger began to wait for its present schedule or watch.
    pub since: Option<Timestamp>,
    pub succeeded_at: Option<Timestamp>,
    /// When a run last found nothing to do, as its `skip_if` said.
    pub idle_at: Option<Timestamp>,
    /// A retry or backfill that succeeded after the trigger's own last run.
    pub made_up_by: Option<RunId>,
    pub failures: Option<FailureStreak>,
    /// When the trigger was reported as overdue.
    pub overdue_told_at: Option<Timestamp>,
    pub miss: Option<MissedSlots>,
    /// The first of the missed slots, until the event that reports it is queued.
    pub untold_miss: Option<MissedSlots>,
}

/// A slot whose run is queued or running.
#[derive(Debug, Clone, Copy)]
pub struct RunningSlot {
    pub run_id: RunId,
    pub slot: Timestamp,
    pub queued_at: Timestamp,
}

/// Failed runs with no success after them.
#[derive(Debug, Clone, Copy)]
pub struct FailureStreak {
    pub count: u32,
    pub since: Timestamp,
    pub latest: RunId,
}

/// Slots that were passed over, with no success or failure after them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MissedSlots {
    pub scheduled_for: Timestamp,
    pub through: Timestamp,
    pub count: i64,
    pub reason: String,
    /// Whether a person turned down each of them, and so needs no alert.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_chosen: bool,
}

fn health_record(row: &Row) -> rusqlite::Result<HealthRecord> {
    let count = row.get(3)?;
    let since: Option<Timestamp> = row.get(4)?;
    let latest: Option<RunId> = row.get(5)?;
    Ok(HealthRecord {
        enabled_at: row.get(0)?,
        succeeded_at: row.get(1)?,
        made_up_by: row.get(2)?,
        failures: since.zip(latest).map(|(since, latest)| FailureStreak {
            count,
            since,
            latest,
        }),
        overdue_told_at: row.get(6)?,
        miss: optional_json(row, 7)?,
        untold_miss: optional_json(row, 8)?,
        idle_at: row.get(9)?,
        since: row.get(10)?,
    })
}

impl HealthRecord {
    /// When the trigger last succeeded or found nothing to do, either of which shows that it is not
    /// overdue.
    pub fn answered_at(&self) -> Option<Timestamp> {
        self.succeeded_at.max(self.idle_at)
    }
}

impl RunningSlot {
    /// When the run must have succeeded. One that makes up for an old slot has the whole time from
    /// when it was queued.
    pub fn deadline(self, within: Span) -> Timestamp {
        self.slot.max(self.queued_at) + within.delta()
    }
}

impl MissedSlots {
    pub fn of(slot: &Slot) -> Self {
        Self {
            scheduled_for: slot.scheduled_for,
            through: slot.through,
            count: slot.count,
            reason: slot.reason.clone().unwrap_or_default(),
            is_chosen: false,
        }
    }

    pub fn at(time: Timestamp, reason: &str) -> Self {
        Self {
            scheduled_for: time,
            through: time,
            count: 1,
            reason: reason.into(),
            is_chosen: false,
        }
    }
}

impl Store {
    pub fn health_record(&self, trigger: &Name) -> Result<HealthRecord> {
        let sql =
            "SELECT enabled_at, succeeded_at, made_up_by, failures, failing_since, failed_run_id,
                    overdue_told_at, miss, untold_miss, idle_at, since FROM known_triggers WHERE name = ?";
        Ok(self
            .first(sql, [trigger], health_record)?
            .unwrap_or_default())
    }

    /// The triggers that may have an alert to give. The SQL leaves out the others, so that an idle
    /// scheduler reads no definition.
    pub fn triggers_that_may_alert(&self, now: Timestamp) -> Result<Vec<Trigger>> {
        let sql = "SELECT definition FROM (
                       SELECT *, max(ifnull(succeeded_at, ''), ifnull(idle_at, '')) AS answered_at
                       FROM known_triggers INDEXED BY triggers_watched_over
                       WHERE (expects_seconds IS NOT NULL OR has_slot_deadline OR untold_miss IS NOT NULL)
                         AND removed_at IS NULL) it
                   WHERE untold_miss IS NOT NULL OR (ifnull(overdue_told_at, '') < enabled_at AND (
                       unixepoch(max(enabled_at, answered_at), 'subsec') + expects_seconds < unixepoch(?1, 'subsec')
                       OR (has_slot_deadline AND (
                           ifnull(next_slot, '') <= ?1
                           OR answered_at < (SELECT through FROM slots WHERE trigger_name = it.name
                                             ORDER BY scheduled_for DESC LIMIT 1)
                           OR name IN (SELECT name FROM jobs INDEXED BY jobs_claimed WHERE owner IS NOT NULL)))))";
        self.all(sql, [SqlTime(now)], |row| json(row, 0))
    }

    pub fn oldest_running_slot(&self, trigger: &Name) -> Result<Option<RunningSlot>> {
        let sql = "SELECT run_id, scheduled_for, queued_at FROM runs INDEXED BY runs_by_status
                   WHERE status <> 'completed' AND status IN ('queued', 'running')
                     AND trigger_name = ? AND scheduled_for IS NOT NULL AND parent_run_id IS NULL ORDER BY +seq LIMIT 1";
        self.first(sql, [trigger], |row| {
            let (run_id, slot, queued_at) = row.try_into()?;
            Ok(RunningSlot {
                run_id,
                slot,
                queued_at,
            })
        })
    }

    /// The unbroken failures among the runs by hand of the same tool that came just before `run`.
    pub fn failures_by_hand_before(&self, run: &Run) -> Result<Option<FailureStreak>> {
        let sql = "SELECT status, completed_at, run_id FROM (
                       SELECT seq, status, skip_reason, completed_at, run_id, trigger_name, parent_run_id FROM runs
                       WHERE tool_name = ? ORDER BY seq DESC LIMIT ?)
                   WHERE trigger_name IS NULL AND parent_run_id IS NULL AND completed_at IS NOT NULL AND run_id <> ?
                     AND ifnull(skip_reason, 'up_to_date') = 'up_to_date'
                   ORDER BY seq DESC";
        let earlier: Vec<(Status, Timestamp, RunId)> = self.all(
            sql,
            params![run.tool_name, RECENT_RUNS, run.run_id],
            |row| row.try_into(),
        )?;
        let mut failures: Option<FailureStreak> = None;
        for (status, since, run_id) in earlier {
            if status.is_success() {
                break;
            }
            if status.is_failure() {
                let streak = failures.get_or_insert(FailureStreak {
                    count: 0,
                    since,
                    latest: run_id,
                });
                streak.count += 1;
                streak.since = since;
            }
        }
        Ok(failures)
    }

    /// Whether a person refused a call of this tree.
    pub fn was_denied_by_someone(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM approvals WHERE decision = 'denied' AND run_id IN
                       (SELECT ?1 UNION ALL SELECT run_id FROM runs WHERE cid = ?1 AND parent_run_id IS NOT NULL)";
        self.has_row(sql, [cid])
    }

    /// Whether a call of this tree was skipped for a lock, and not done by a later attempt.
    pub fn has_locked_out_call(&self, cid: RunId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM runs run WHERE run_id = ? AND {HAS_LOCKED_OUT_CALL}");
        self.has_row(&sql, [cid])
    }

    /// Whether any enabled trigger listens for how runs end.
    pub fn has_listeners_of_runs(&self) -> Result<bool> {
        self.has_row(
            "SELECT 1 FROM triggers WHERE substr(event, 1, 4) = 'run.'",
            [],
        )
    }
}

impl Transaction<'_> {
    pub fn note_success(&self, trigger: &Name, made_up_by: Option<RunId>) -> Result<()> {
        let sql = "UPDATE known_triggers SET succeeded_at = ?, made_up_by = ?, failures = 0, failing_since = NULL,
                          failed_run_id = NULL, miss = NULL WHERE name = ?";
        self.execute(sql, params![SqlTime(self.now()), made_up_by, trigger])
    }

    pub fn note_idle(&self, trigger: &Name) -> Result<()> {
        let sql = "UPDATE known_triggers SET idle_at = ? WHERE name = ?";
        self.execute(sql, params![SqlTime(self.now()), trigger])
    }

    /// Ends a trigger's overdue state, so that it is reported again the next time.
    pub fn end_overdue(&self, trigger: &Name) -> Result<()> {
        let sql = "UPDATE known_triggers SET overdue_told_at = NULL WHERE name = ?";
        self.execute(sql, [trigger])
    }

    pub fn note_failure(&self, trigger: &Name, run_id: RunId) -> Result<()> {
        let sql =
            "UPDATE known_triggers SET failures = failures + 1, failing_since = ifnull(failing_since, ?),
                          failed_run_id = ?, made_up_by = NULL, miss = NULL WHERE name = ?";
        self.execute(sql, params![SqlTime(self.now()), run_id, trigger])
    }

    /// Records that one of the trigger's own runs neither succeeded nor failed.
    pub fn note_other_ending(&self, trigger: &Name) -> Result<()> {
        self.execute(
            "UPDATE known_triggers SET made_up_by = NULL WHERE name = ?",
            [trigger],
        )
    }

    /// Adds missed slots to the trigger's present stretch of them. Only the first that nobody chose
    /// is left to be reported.
    pub fn note_miss(&self, trigger: &Name, new: MissedSlots) -> Result<()> {
        let old = self.health_record(trigger)?.miss;
        let mut untold = None;
        if !new.is_chosen && old.as_ref().is_none_or(|old| old.is_chosen) {
            untold = Some(Json(new.clone()));
        }
        let all = match old {
            Some(old) => MissedSlots {
                scheduled_for: old.scheduled_for,
                count: old.count + new.count,
                is_chosen: old.is_chosen && new.is_chosen,
                ..new
            },
            None => new,
        };
        let sql = "UPDATE known_triggers SET miss = ?, untold_miss = ifnull(untold_miss, ?) WHERE name = ?";
        self.execute(sql, params![Json(all), untold, trigger])
    }

    pub fn forget_miss(&self, trigger: &Name) -> Result<()> {
        let sql = "UPDATE known_triggers SET miss = NULL, untold_miss = NULL WHERE name = ?";
        self.execute(sql, [trigger])
    }

    /// Records that the trigger's missed slots, and its being overdue if it is, have been reported.
    pub fn note_told(&self, trigger: &Name, is_overdue: bool) -> Result<()> {
        let sql = "UPDATE known_triggers SET untold_miss = NULL, overdue_told_at = ifnull(?, overdue_told_at) WHERE name = ?";
        self.execute(
            sql,
            params![is_overdue.then(|| SqlTime(self.now())), trigger],
        )
    }
}
