//! How long the steps of each list have lately taken. These timings outlive their runs.

use std::collections::BTreeMap;

use rusqlite::params;

use super::columns::{Json, json};
use super::{Store, Transaction};
use crate::domain::{Name, StepList, Word};
use crate::error::Result;

/// Durations, by the hash of a step's id, or of that and an item.
pub type Timings = BTreeMap<u32, u32>;

impl Store {
    pub fn timings(&self, tool: &Name, list: StepList) -> Result<Timings> {
        let sql = "SELECT timings FROM timings WHERE tool_name = ? AND list = ?";
        let found = self.first(sql, params![tool, list.as_str()], |row| json(row, 0))?;
        Ok(found.unwrap_or_default())
    }
}

impl Transaction<'_> {
    pub(super) fn remove_timings_of_removed_tools(&self) -> Result<()> {
        self.execute(
            "DELETE FROM timings WHERE tool_name NOT IN (SELECT name FROM tools)",
            [],
        )
    }

    pub fn put_timings(&self, tool: &Name, list: StepList, timings: &Timings) -> Result<()> {
        let sql = "REPLACE INTO timings VALUES (?, ?, ?)";
        self.execute(sql, params![tool, list.as_str(), Json(timings)])
    }
}
