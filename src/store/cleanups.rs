//! The runs whose `finally` is still to be done. When a run ends without having done it, a queued
//! run takes it over.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, json};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId};
use crate::error::Result;

/// A `finally` that waits in the queue, with nobody at work on it.
pub struct OwedCleanup {
    pub run_id: RunId,
    pub tool_name: Name,
    /// When it was queued.
    pub since: Timestamp,
    /// Why the last process that looked at it could not run it.
    pub hint: Option<String>,
}

impl Store {
    /// What was stored to do a run's `finally` later, if that is still pending.
    pub fn pending_cleanup_of<T: DeserializeOwned>(&self, run_id: RunId) -> Result<Option<T>> {
        let sql = "SELECT debt FROM owed_cleanups WHERE run_id = ?";
        self.first(sql, [run_id], |row| json(row, 0))
    }

    /// The runs of a tree whose `finally` is pending, the last to have begun first.
    pub fn runs_with_pending_cleanup(&self, cid: RunId) -> Result<Vec<RunId>> {
        let sql = "SELECT run_id FROM owed_cleanups WHERE cid = ? ORDER BY rowid DESC";
        self.all(sql, [cid], |row| row.get(0))
    }

    /// The clean-ups that wait in the queue, oldest first.
    pub fn owed_cleanups(&self) -> Result<Vec<OwedCleanup>> {
        let sql = "SELECT run_id, tool_name, queued_at, hint FROM owed_cleanups CROSS JOIN runs USING (run_id)
                   WHERE status = 'queued' AND owner IS NULL AND origin ->> 'cleans_up_after' IS NOT NULL ORDER BY seq";
        self.all(sql, [], |row| {
            let (run_id, tool_name, since, hint) = row.try_into()?;
            Ok(OwedCleanup {
                run_id,
                tool_name,
                since,
                hint,
            })
        })
    }
}

impl Transaction<'_> {
    pub fn put_pending_cleanup(&self, run: &Run, cleanup: &impl Serialize) -> Result<()> {
        self.execute(
            "INSERT INTO owed_cleanups VALUES (?1, ?2, ?3) ON CONFLICT (run_id) DO UPDATE SET debt = ?3",
            params![run.run_id, run.cid, Json(cleanup)],
        )
    }

    pub fn remove_pending_cleanup(&self, run_id: RunId) -> Result<()> {
        self.execute("DELETE FROM owed_cleanups WHERE run_id = ?", [run_id])
    }
}
