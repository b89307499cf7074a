//! Lists a tool's runs, for code that works out which days they have done.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use rusqlite::params;

use super::Store;
use super::columns::Json;
use crate::domain::{Name, Object, RunId, Status};
use crate::error::Result;

/// SQL for whether `run` had a call whose key is `CallKey::Fallback`: for a root, anywhere in its
/// tree.
pub(super) const FELL_BACK: &str = "EXISTS (
    SELECT 1 FROM runs below WHERE below.cid = run.cid AND below.parent_run_id IS NOT NULL AND below.call = 'fallback'
    AND (run.parent_run_id IS NULL OR below.parent_run_id = run.run_id))";

/// SQL for whether a call of `run` was skipped for a lock, and not done by a later attempt: for a
/// root, anywhere in its tree.
pub(super) const HAS_LOCKED_OUT_CALL: &str = "EXISTS (
    SELECT 1 FROM runs below WHERE below.cid = run.cid AND below.parent_run_id IS NOT NULL AND below.age = 0
        AND below.skip_reason = 'lock' AND (run.parent_run_id IS NULL OR below.parent_run_id = run.run_id)
        AND NOT EXISTS (SELECT 1 FROM runs later WHERE later.cid = run.cid AND later.parent_run_id IS NOT NULL
            AND +later.tool_name = below.tool_name AND later.call IS below.call AND +later.status = 'completed'))";

/// One run of a tool, with what is needed to tell whether it did its day's work.
pub struct DayRun {
    /// The run's position among all runs.
    pub seq: i64,
    pub run_id: RunId,
    pub scope: Object,
    pub status: Status,
    /// Whether a fallback stood in for a model.
    pub fell_back: bool,
    pub has_locked_out_call: bool,
}

impl DayRun {
    /// The day that the run was about, from this parameter of its input.
    pub fn day(&self, parameter: &str) -> Option<NaiveDate> {
        self.scope.get(parameter)?.as_str()?.parse().ok()
    }
}

impl Store {
    /// Visits each run of a tool, roots and calls, oldest first.
    pub fn each_occurrence_in(
        &self,
        tool: &Name,
        seqs: RangeInclusive<i64>,
        mut visit: impl FnMut(DayRun),
    ) -> Result<()> {
        let sql = format!(
            "SELECT seq, run_id, scope, status, {FELL_BACK}, {HAS_LOCKED_OUT_CALL}
             FROM runs run WHERE tool_name = ? AND age = 0 AND seq BETWEEN ? AND ? ORDER BY seq"
        );
        self.all(&sql, params![tool, seqs.start(), seqs.end()], |row| {
            let (seq, run_id, Json(scope), status, fell_back, has_locked_out_call) =
                row.try_into()?;
            visit(DayRun {
                seq,
                run_id,
                scope,
                status,
                fell_back,
                has_locked_out_call,
            });
            Ok(())
        })?;
        Ok(())
    }
}
