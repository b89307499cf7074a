//! Which runs still owe their `finally`.

use super::Transaction;
use crate::domain::{Run, RunId};
use crate::error::Result;

impl Transaction<'_> {
    pub fn owe_cleanup(&self, run: &Run) -> Result<()> {
        self.execute(
            "INSERT INTO owed_cleanups VALUES (?, ?)",
            [run.run_id, run.cid],
        )
    }

    pub fn settle_cleanup(&self, run_id: RunId) -> Result<()> {
        self.execute("DELETE FROM owed_cleanups WHERE run_id = ?", [run_id])
    }

    /// Those of a tree, the last to have begun first.
    pub fn take_owed_cleanups(&self, cid: RunId) -> Result<Vec<RunId>> {
        let owed = self.all(
            "SELECT run_id FROM owed_cleanups WHERE cid = ? ORDER BY rowid DESC",
            [cid],
            |row| row.get(0),
        )?;
        owed.iter()
            .try_for_each(|run_id| self.settle_cleanup(*run_id))?;
        Ok(owed)
    }
}
