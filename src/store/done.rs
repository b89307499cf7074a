//! Which slots and days have had their work done. This outlasts the runs that did it.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use rusqlite::params;
use serde_json::Value;

use super::columns::{Json, SqlTime, input};
use super::days::{FELL_BACK, HAS_LOCKED_OUT_CALL};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Object, RunId};
use crate::error::Result;
use crate::text;

/// SQL for whether a row of `runs` has a date in its input.
pub(super) const HAS_DATE: &str = r#"scope GLOB '*:"[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"*'"#;

/// What is left of a completed run that was about a day, once history has removed it.
pub struct DoneDay {
    /// The run's input, with each value as `trace_of` reduces it.
    scope: BTreeMap<String, String>,
    pub fell_back: bool,
}

impl DoneDay {
    pub fn day(&self, parameter: &str) -> Option<NaiveDate> {
        self.scope.get(parameter)?.parse().ok()
    }

    pub fn was_about(&self, subject: &Object) -> bool {
        subject
            .iter()
            .all(|(key, value)| self.scope.get(key) == Some(&trace_of(value)))
    }
}

/// Reduces a value to a digest, unless it is a date. It can then be recognised but not read, since
/// its run was removed on purpose.
fn trace_of(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.parse::<NaiveDate>().is_ok() => text.to_owned(),
        _ => text::digest(&value.to_string())[..16].to_owned(),
    }
}

impl Store {
    pub fn done_days(&self, tool: &Name) -> Result<Vec<DoneDay>> {
        self.all(
            "SELECT scope, fell_back FROM done_days WHERE tool_name = ?",
            [tool],
            |row| {
                let (Json(scope), fell_back) = row.try_into()?;
                Ok(DoneDay { scope, fell_back })
            },
        )
    }

    pub fn is_slot_done(&self, trigger: &Name, slot: Timestamp) -> Result<bool> {
        let stretch = self.stretch_from(trigger, slot)?;
        Ok(stretch.is_some_and(|(_, last)| last >= slot))
    }

    /// The last stretch of done slots that begins at or before `slot`, as its first and last slot.
    fn stretch_from(
        &self,
        trigger: &Name,
        slot: Timestamp,
    ) -> Result<Option<(Timestamp, Timestamp)>> {
        let sql = "SELECT first, last FROM done_slots WHERE trigger_name = ? AND first <= ? ORDER BY first DESC LIMIT 1";
        self.first(sql, params![trigger, SqlTime(slot)], |row| row.try_into())
    }

    /// A run of this slot that has not ended.
    pub fn open_run_of_slot(&self, trigger: &Name, slot: Timestamp) -> Result<Option<RunId>> {
        let sql = "SELECT run_id FROM runs INDEXED BY runs_by_status
                   WHERE status <> 'completed' AND status IN ('queued', 'running', 'awaiting_approval')
                     AND trigger_name = ? AND scheduled_for = ? AND parent_run_id IS NULL";
        self.first(sql, params![trigger, SqlTime(slot)], |row| row.get(0))
    }
}

impl Transaction<'_> {
    /// Records the days that a tree's completed runs were about. Call it before the tree is
    /// removed.
    pub(super) fn remember_days(&self, cid: RunId) -> Result<()> {
        let sql = format!(
            "SELECT tool_name, scope, {FELL_BACK} FROM runs run
               WHERE (run_id = ?1 OR (cid = ?1 AND parent_run_id IS NOT NULL)) AND status = 'completed' AND age = 0
                 AND {HAS_DATE} AND NOT {HAS_LOCKED_OUT_CALL}"
        );
        let runs: Vec<(Name, BTreeMap<String, String>, bool)> = self.all(&sql, [cid], |row| {
            let scope = input(row, 1)?
                .into_iter()
                .map(|(key, value)| (key, trace_of(&value)));
            Ok((row.get(0)?, scope.collect(), row.get(2)?))
        })?;
        let sql = "INSERT INTO done_days VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET fell_back = min(fell_back, ?3)";
        for (tool, scope, fell_back) in &runs {
            self.execute(sql, params![tool, Json(scope), fell_back])?;
        }
        Ok(())
    }

    /// Records a slot as done. It joins the stretch before it if it `follows` that one's last slot,
    /// so a schedule that never fails has one row.
    pub fn note_slot_done(
        &self,
        trigger: &Name,
        slot: Timestamp,
        follows: impl FnOnce(Timestamp) -> Result<bool>,
    ) -> Result<()> {
        let first = match self.stretch_from(trigger, slot)? {
            Some((_, last)) if last >= slot => return Ok(()),
            Some((first, last)) if follows(last)? => first,
            _ => slot,
        };
        self.execute(
            "REPLACE INTO done_slots VALUES (?, ?, ?)",
            params![trigger, SqlTime(first), SqlTime(slot)],
        )
    }
}
