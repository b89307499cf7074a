//! What each tool's sources were when it last succeeded.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::{Json, json};
use super::{Store, Transaction};
use crate::domain::Name;
use crate::error::Result;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Stands for the tool's patterns. Runs that make different files each have a fingerprint.
    pub key: String,
    /// Of the definitions and the input.
    pub setting: String,
    /// Of the sources' names and content.
    pub content: String,
    /// Of their names, sizes and times. Absent if one was too fresh for those to be relied on.
    pub stamp: Option<u64>,
    /// What `generates` matched.
    pub generated: Vec<String>,
}

impl Store {
    pub fn fingerprint(&self, tool: &Name, key: &str) -> Result<Option<Fingerprint>> {
        self.first(
            "SELECT fingerprint FROM fingerprints WHERE tool_name = ? AND key = ?",
            params![tool, key],
            |row| json(row, 0),
        )
    }

    /// A line for each source, with its stamp and the digest of its content, so that only changed ones are read.
    pub fn source_digests(&self, tool: &Name, key: &str) -> Result<String> {
        let sql = "SELECT digests FROM fingerprints WHERE tool_name = ? AND key = ?";
        Ok(self
            .first(sql, params![tool, key], |row| row.get(0))?
            .unwrap_or_default())
    }
}

impl Transaction<'_> {
    pub fn put_fingerprint(
        &self,
        tool: &Name,
        fingerprint: &Fingerprint,
        digests: &str,
    ) -> Result<()> {
        let values = params![tool, fingerprint.key, Json(fingerprint), digests];
        self.execute("REPLACE INTO fingerprints VALUES (?, ?, ?, ?)", values)
    }

    pub fn forget_fingerprint(&self, tool: &Name, key: &str) -> Result<()> {
        self.execute(
            "DELETE FROM fingerprints WHERE tool_name = ? AND key = ?",
            params![tool, key],
        )
    }
}
