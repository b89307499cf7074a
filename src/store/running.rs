//! Triggers' runs that are still running: check-ins that have not reported their end, and runs that
//! take too long.

use chrono::TimeDelta;
use rusqlite::params;

use super::columns::SqlTime;
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId, trend};
use crate::error::Result;

/// How many of a trigger's runs are looked through for a `rid`.
const RECENT_RUNS: u32 = 100;

const RUNNING: &str = "runs INDEXED BY runs_by_status
    WHERE status <> 'completed' AND status = 'running' AND parent_run_id IS NULL AND trigger_name IS NOT NULL";

/// A trigger's run that has gone on for far longer than it usually takes.
#[derive(Debug, Clone)]
pub struct SlowRun {
    pub run_id: RunId,
    /// How long it has run, not counting time spent parked.
    pub running_seconds: f64,
    pub usual_seconds: f64,
    /// When it became slow.
    pub since: Timestamp,
    /// Whether the event that reports it as slow has been fired.
    pub is_told: bool,
}

impl Store {
    /// The slow runs of one trigger, or of all, oldest first.
    pub fn slow_runs(&self, trigger: Option<&Name>) -> Result<Vec<SlowRun>> {
        // A run has a duration before its end only if it has been parked, and then it went on at `changed_at`.
        let sql = format!(
            "SELECT run_id, tool_name, trigger_name, origin ->> 'is_slow_told' IS 1,
                    ifnull(duration_seconds, 0) + unixepoch(?1, 'subsec')
                    - unixepoch(iif(duration_seconds IS NULL, started_at, changed_at), 'subsec') AS seconds
             FROM {RUNNING} AND (?2 IS NULL OR trigger_name = ?2) AND seconds >= ?3 ORDER BY +seq"
        );
        let now = self.now();
        let values = params![SqlTime(now), trigger, trend::slow_after(0.0)];
        let long: Vec<(RunId, Name, Name, bool, f64)> =
            self.all(&sql, values, |row| row.try_into())?;

        let mut slow = Vec::new();
        for (run_id, tool, trigger, is_told, running_seconds) in long {
            let Some(usual_seconds) = self.usual_seconds(&tool, Some(&trigger))? else {
                continue;
            };
            let excess = running_seconds - trend::slow_after(usual_seconds);
            if excess >= 0.0 {
                slow.push(SlowRun {
                    run_id,
                    running_seconds,
                    usual_seconds,
                    since: now - TimeDelta::seconds(excess as i64),
                    is_told,
                });
            }
        }
        Ok(slow)
    }

    /// The run that a ping began with this `rid`, or with none.
    pub fn open_check_in(&self, trigger: &Name, rid: Option<&str>) -> Result<Option<Run>> {
        let sql = format!(
            "SELECT run_id FROM {RUNNING} AND owner IS NULL AND trigger_name = ? AND origin ->> 'rid' IS ?"
        );
        match self.first(&sql, params![trigger, rid], |row| row.get(0))? {
            Some(run_id) => self.run(run_id),
            None => Ok(None),
        }
    }

    /// The latest run with this `rid`, if it began or ended after `since`.
    pub fn check_in_changed_since(
        &self,
        trigger: &Name,
        rid: &str,
        since: Timestamp,
    ) -> Result<Option<Run>> {
        let sql = "SELECT run_id FROM (SELECT run_id, origin, changed_at FROM runs
                                       WHERE trigger_name = ? AND parent_run_id IS NULL ORDER BY seq DESC LIMIT ?)
                   WHERE origin ->> 'rid' = ? AND changed_at > ?";
        let values = params![trigger, RECENT_RUNS, rid, SqlTime(since)];
        match self.first(sql, values, |row| row.get(0))? {
            Some(run_id) => self.run(run_id),
            None => Ok(None),
        }
    }

    pub fn check_ins_open_since(&self, time: Timestamp) -> Result<Vec<RunId>> {
        let sql = format!("SELECT run_id FROM {RUNNING} AND owner IS NULL AND started_at < ?");
        self.all(&sql, [SqlTime(time)], |row| row.get(0))
    }
}

impl Transaction<'_> {
    /// Records that a run has been reported as slow. Returns false if it was already, or has ended
    /// meanwhile.
    pub fn note_slow_told(&self, run_id: RunId) -> Result<bool> {
        let sql = "UPDATE runs SET origin = json_set(origin, '$.is_slow_told', json('true'))
                   WHERE run_id = ? AND status = 'running' AND origin ->> 'is_slow_told' IS NULL";
        Ok(self.count_changes(sql, [run_id])? == 1)
    }
}
