//! What each tool was given when it last did its work, and the files that it read and made.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, SqlTime, json};
use super::{Store, Transaction};
use crate::domain::{Name, RunId};
use crate::error::Result;

impl Store {
    pub fn fingerprint<T: DeserializeOwned>(&self, tool: &Name, slot: &str) -> Result<Option<T>> {
        let sql = "SELECT fingerprint FROM fingerprints WHERE tool_name = ? AND slot = ?";
        self.first(sql, params![tool, slot], |row| json(row, 0))
    }

    pub fn fingerprint_was_used_today(&self, tool: &Name, slot: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM fingerprints WHERE tool_name = ? AND slot = ? AND used_on = date(?)";
        self.has_row(sql, params![tool, slot, SqlTime(self.now())])
    }

    pub fn listing<T: DeserializeOwned>(
        &self,
        tool: &Name,
        slot: &str,
        role: &str,
    ) -> Result<Option<T>> {
        let sql = "SELECT listing FROM listings WHERE tool_name = ? AND slot = ? AND role = ?";
        self.first(sql, params![tool, slot, role], |row| json(row, 0))
    }
}

impl Transaction<'_> {
    pub fn put_fingerprint(
        &self,
        tool: &Name,
        slot: &str,
        fingerprint: &impl Serialize,
    ) -> Result<()> {
        let sql = "REPLACE INTO fingerprints VALUES (?, ?, date(?), ?)";
        self.execute(
            sql,
            params![tool, slot, SqlTime(self.now()), Json(fingerprint)],
        )
    }

    pub fn put_listing(
        &self,
        tool: &Name,
        slot: &str,
        role: &str,
        listing: &impl Serialize,
    ) -> Result<()> {
        let sql = "REPLACE INTO listings VALUES (?, ?, ?, ?)";
        self.execute(sql, params![tool, slot, role, Json(listing)])
    }

    /// Removes the fingerprints that were last used before their tool's oldest run. A tool that
    /// still exists keeps those of its last day, so that removing its history does not make it run.
    pub(super) fn remove_unused_fingerprints(&self) -> Result<()> {
        let sql = "DELETE FROM fingerprints AS it
            WHERE used_on < ifnull((SELECT date(queued_at) FROM runs WHERE tool_name = it.tool_name ORDER BY seq LIMIT 1), 'never')
            AND (tool_name NOT IN (SELECT name FROM tools)
                 OR used_on < (SELECT max(used_on) FROM fingerprints WHERE tool_name = it.tool_name))";
        self.execute(sql, [])?;
        let sql = "DELETE FROM listings AS it
            WHERE NOT EXISTS (SELECT 1 FROM fingerprints WHERE tool_name = it.tool_name AND slot = it.slot)";
        self.execute(sql, [])
    }

    pub fn set_rerun_reason(&self, run_id: RunId, reason: &str) -> Result<()> {
        let sql = "UPDATE runs SET rerun_reason = ? WHERE run_id = ?";
        self.execute(sql, params![reason, run_id])
    }
}
