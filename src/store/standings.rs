//! How each trigger stands: when it last succeeded, and what has gone wrong since.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, Time, optional_json};
use super::{Slot, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId, Span, Status};
use crate::error::Result;

/// How many of a tool's runs are looked through for the failures of those by hand.
const RECENT_RUNS: u32 = 200;

#[derive(Debug, Default)]
pub struct Standing {
    pub enabled_at: Option<Timestamp>,
    pub succeeded_at: Option<Timestamp>,
    /// A retry or backfill that succeeded after the trigger's own last run.
    pub made_up_by: Option<RunId>,
    pub failures: Option<Failures>,
    pub was_told_overdue: bool,
    pub miss: Option<Miss>,
}

/// Failed runs with no success after them.
#[derive(Debug, Clone, Copy)]
pub struct Failures {
    pub count: u32,
    pub since: Timestamp,
    pub latest: RunId,
}

/// Slots that were passed over, with no run ending after them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Miss {
    pub scheduled_for: Timestamp,
    pub through: Timestamp,
    pub count: i64,
    pub reason: String,
}

const IS_UNTOLD_OVERDUE: &str = "ifnull(overdue_told_at, '') < enabled_at
    AND unixepoch(max(enabled_at, ifnull(succeeded_at, '')), 'subsec') + expects_seconds < unixepoch(?1, 'subsec')";

fn standing(row: &Row) -> rusqlite::Result<Standing> {
    let (count, since, latest): (u32, Option<Timestamp>, Option<RunId>) =
        (row.get(3)?, row.get(4)?, row.get(5)?);
    Ok(Standing {
        enabled_at: row.get(0)?,
        succeeded_at: row.get(1)?,
        made_up_by: row.get(2)?,
        failures: since.zip(latest).map(|(since, latest)| Failures {
            count,
            since,
            latest,
        }),
        was_told_overdue: row.get(6)?,
        miss: optional_json(row, 7)?,
    })
}

impl Standing {
    /// When a trigger that expects a success this often must have had its next.
    pub fn deadline(&self, every: Span) -> Option<Timestamp> {
        Some(self.succeeded_at.max(Some(self.enabled_at?))? + every.delta())
    }
}

impl Store {
    pub fn standing(&self, trigger: &Name) -> Result<Standing> {
        let sql =
            "SELECT enabled_at, succeeded_at, made_up_by, failures, failing_since, failed_run_id,
                          overdue_told_at IS NOT NULL, miss FROM triggers WHERE name = ?";
        Ok(self.first(sql, [trigger], standing)?.unwrap_or_default())
    }

    /// The triggers that have something to tell: whether they have become overdue, and what they have missed.
    pub fn untold(&self, now: Timestamp) -> Result<Vec<(Name, bool, Option<Miss>)>> {
        let sql = format!(
            "SELECT name, ifnull({IS_UNTOLD_OVERDUE}, 0) AS is_overdue, untold_miss FROM triggers
             WHERE (expects_seconds IS NOT NULL OR untold_miss IS NOT NULL) AND (is_overdue OR untold_miss IS NOT NULL)"
        );
        self.all(&sql, [Time(now)], |row| {
            Ok((row.get(0)?, row.get(1)?, optional_json(row, 2)?))
        })
    }

    /// Those of its tool's runs by hand that came just before `run`.
    pub fn failures_by_hand_before(&self, run: &Run) -> Result<Option<Failures>> {
        let sql = "SELECT status, completed_at, run_id FROM (
                       SELECT seq, status, completed_at, run_id, trigger_name, parent_run_id FROM runs
                       WHERE tool_name = ? ORDER BY seq DESC LIMIT ?)
                   WHERE trigger_name IS NULL AND parent_run_id IS NULL AND completed_at IS NOT NULL AND run_id <> ?
                   ORDER BY seq DESC";
        let earlier: Vec<(Status, Timestamp, RunId)> = self.all(
            sql,
            params![run.tool_name, RECENT_RUNS, run.run_id],
            |row| row.try_into(),
        )?;
        let unanswered = earlier
            .iter()
            .take_while(|(status, ..)| !status.is_success());
        let failed = unanswered.filter(|(status, ..)| status.is_failure());
        Ok(failed
            .map(|&(_, since, latest)| Failures {
                count: 1,
                since,
                latest,
            })
            .reduce(|newer, older| Failures {
                count: newer.count + 1,
                since: older.since,
                ..newer
            }))
    }

    /// Whether a person refused a call of this tree.
    pub fn was_denied_by_someone(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM approvals WHERE decision = 'denied' AND run_id IN
                       (SELECT ?1 UNION ALL SELECT run_id FROM runs WHERE cid = ?1 AND parent_run_id IS NOT NULL)";
        Ok(self.first(sql, [cid], |_| Ok(()))?.is_some())
    }

    /// Whether any enabled trigger listens for how runs end.
    pub fn has_listeners_of_runs(&self) -> Result<bool> {
        Ok(self
            .first(
                "SELECT 1 FROM triggers WHERE substr(event, 1, 4) = 'run.'",
                [],
                |_| Ok(()),
            )?
            .is_some())
    }
}

impl Transaction<'_> {
    pub fn note_success(&self, trigger: &Name, made_up_by: Option<RunId>) -> Result<()> {
        let sql = "UPDATE triggers SET succeeded_at = ?, made_up_by = ?, failures = 0, failing_since = NULL,
                          failed_run_id = NULL, overdue_told_at = NULL, miss = NULL WHERE name = ?";
        self.execute(sql, params![Time(self.now()), made_up_by, trigger])
    }

    pub fn note_failure(&self, trigger: &Name, run_id: RunId) -> Result<()> {
        let sql =
            "UPDATE triggers SET failures = failures + 1, failing_since = ifnull(failing_since, ?),
                          failed_run_id = ?, made_up_by = NULL, miss = NULL WHERE name = ?";
        self.execute(sql, params![Time(self.now()), run_id, trigger])
    }

    /// For a run that a person cancelled or denied.
    pub fn note_other_ending(&self, trigger: &Name) -> Result<()> {
        self.execute(
            "UPDATE triggers SET made_up_by = NULL, miss = NULL WHERE name = ?",
            [trigger],
        )
    }

    /// Only the first of an episode is left to be told.
    pub fn note_miss(&self, slot: &Slot) -> Result<()> {
        let Slot {
            trigger_name,
            scheduled_for,
            through,
            count,
            reason,
            ..
        } = slot.clone();
        let new = Miss {
            scheduled_for,
            through,
            count,
            reason: reason.unwrap_or_default(),
        };
        let (all, untold) = match self.standing(&trigger_name)?.miss {
            Some(old) => (
                Miss {
                    scheduled_for: old.scheduled_for,
                    count: old.count + count,
                    ..new
                },
                None,
            ),
            None => (new.clone(), Some(Json(new))),
        };
        let sql =
            "UPDATE triggers SET miss = ?, untold_miss = ifnull(untold_miss, ?) WHERE name = ?";
        self.execute(sql, params![Json(all), untold, trigger_name])
    }

    pub fn note_told(&self, trigger: &Name, overdue_at: Option<Timestamp>) -> Result<()> {
        let sql = "UPDATE triggers SET untold_miss = NULL, overdue_told_at = ifnull(?, overdue_told_at) WHERE name = ?";
        self.execute(sql, params![overdue_at.map(Time), trigger])
    }
}
