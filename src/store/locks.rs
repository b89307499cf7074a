//! Named locks. A run holds one until it ends, however it ends, so nothing has to release it.

use rusqlite::params;

use super::{Store, Transaction};
use crate::domain::{Name, RunId, Status};
use crate::error::Result;

/// A run that holds a lock or waits for it.
pub struct Contender {
    pub run_id: RunId,
    pub cid: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub is_held: bool,
}

impl Store {
    /// In the order in which they came.
    pub fn contenders(&self, lock: &str) -> Result<Vec<Contender>> {
        let sql = "SELECT run_id, cid, tool_name, status, is_held FROM locks CROSS JOIN runs USING (run_id)
                   WHERE name = ? AND completed_at IS NULL ORDER BY locks.rowid";
        self.all(sql, [lock], |row| {
            let (run_id, cid, tool_name, status, is_held) = row.try_into()?;
            Ok(Contender {
                run_id,
                cid,
                tool_name,
                status,
                is_held,
            })
        })
    }
}

impl Transaction<'_> {
    /// Also clears out the runs that have ended.
    pub fn queue_for_lock(&self, lock: &str, run_id: RunId) -> Result<()> {
        let ended = "DELETE FROM locks WHERE NOT EXISTS (SELECT 1 FROM runs WHERE run_id = locks.run_id AND completed_at IS NULL)";
        self.execute(ended, [])?;
        self.execute("INSERT INTO locks VALUES (?, ?, 0)", params![lock, run_id])
    }

    pub fn hold_lock(&self, lock: &str, run_id: RunId) -> Result<()> {
        self.execute(
            "UPDATE locks SET is_held = 1 WHERE name = ? AND run_id = ?",
            params![lock, run_id],
        )
    }
}
