//! Removing old runs, and copying the database.

use std::path::{Path, PathBuf};

use rusqlite::params;

use super::columns::Time;
use super::{FILE_NAME, Store};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId};
use crate::error::Result;
use crate::sql::{self, Durability};

/// Trees removed in one transaction, so that other processes are not kept waiting.
const BATCH: usize = 500;

impl Store {
    /// The finished trees that ended before a time, oldest first, less each tool's `keep` newest.
    pub fn prunable(&self, before: Option<Timestamp>, keep: u32, tool: Option<&Name>) -> Result<Vec<RunId>> {
        let sql = "SELECT run_id FROM (
                       SELECT run_id, seq, completed_at, row_number() OVER (PARTITION BY tool_name ORDER BY seq DESC) AS newness
                       FROM runs WHERE parent_run_id IS NULL AND completed_at IS NOT NULL AND (?3 IS NULL OR tool_name = ?3))
                   WHERE newness > ?2 AND (?1 IS NULL OR completed_at < ?1) ORDER BY seq";
        self.all(sql, params![before.map(Time), keep, tool], |row| row.get(0))
    }

    /// Removes whole trees with their logs and approvals, and gives the number of runs removed.
    pub fn remove_trees(&self, roots: &[RunId]) -> Result<usize> {
        let remove = |cid: &RunId| {
            let calls =
                self.execute("DELETE FROM runs WHERE cid = ? AND parent_run_id IS NOT NULL", [cid])?;
            Ok(calls + self.execute("DELETE FROM runs WHERE run_id = ?", [cid])?)
        };
        roots
            .chunks(BATCH)
            .map(|batch| {
                self.atomically(Durability::Normal, || batch.iter().map(remove).sum::<Result<usize>>())
            })
            .sum()
    }

    /// Applies retention to the oldest trees only, so that it is cheap enough to follow every run.
    pub fn expire_oldest(&self, before: Timestamp) -> Result<usize> {
        let sql = "SELECT run_id FROM (SELECT run_id, completed_at FROM runs
                                       WHERE parent_run_id IS NULL AND completed_at IS NOT NULL ORDER BY seq LIMIT ?)
                   WHERE completed_at < ?";
        self.remove_trees(&self.all(sql, params![BATCH as i64 / 5, Time(before)], |row| row.get(0))?)
    }

    /// Gives freed space back to the file system.
    pub fn compact(&self) -> Result<()> {
        Ok(self.connection.lock().execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn check_integrity(&self) -> Result<()> {
        sql::check_integrity(&self.connection.lock())
    }

    pub fn back_up_into(&self, folder: &Path) -> Result<PathBuf> {
        sql::backup(&self.connection.lock(), folder.join(FILE_NAME))
    }
}
