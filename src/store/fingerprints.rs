//! What each tool was given when it last did its work, and the files that it read and made.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, json};
use super::{Store, Transaction};
use crate::domain::{Name, RunId};
use crate::error::Result;

impl Store {
    pub fn fingerprint<T: DeserializeOwned>(&self, tool: &Name, slot: &str) -> Result<Option<T>> {
        let sql = "SELECT fingerprint FROM fingerprints WHERE tool_name = ? AND slot = ?";
        self.first(sql, params![tool, slot], |row| json(row, 0))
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
        let sql = "REPLACE INTO fingerprints VALUES (?, ?, ?)";
        self.execute(sql, params![tool, slot, Json(fingerprint)])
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

    pub fn set_rerun_reason(&self, run_id: RunId, reason: &str) -> Result<()> {
        let sql = "UPDATE runs SET rerun_reason = ? WHERE run_id = ?";
        self.execute(sql, params![reason, run_id])
    }
}
