//! The latest status changes of all processes, in the order in which they were written.

use rusqlite::params;

use super::Store;
use super::columns::input;
use crate::domain::{Name, Object, RunId, Status};
use crate::error::Result;

pub struct StatusChange {
    pub id: i64,
    pub ts: String,
    pub name: Name,
    pub args: Object,
    pub status: Status,
    pub cid: RunId,
    pub run_id: RunId,
    pub parent_run_id: Option<RunId>,
}

impl Store {
    pub fn last_change_id(&self) -> Result<i64> {
        Ok(self
            .first(
                "SELECT id FROM changes ORDER BY id DESC LIMIT 1",
                [],
                |row| row.get(0),
            )?
            .unwrap_or(0))
    }

    /// The changes after `id`, oldest first. Ids have no holes, except for changes that were too
    /// old to keep or whose run was pruned.
    pub fn changes_after(&self, id: i64, limit: u32) -> Result<Vec<StatusChange>> {
        let sql =
            "SELECT id, changes.changed_at, tool_name, scope, changes.status, cid, run_id, parent_run_id
                   FROM changes CROSS JOIN runs USING (run_id) WHERE id > ? ORDER BY id LIMIT ?";
        self.all(sql, params![id, limit], |row| {
            Ok(StatusChange {
                id: row.get(0)?,
                ts: row.get(1)?,
                name: row.get(2)?,
                args: input(row, 3)?,
                status: row.get(4)?,
                cid: row.get(5)?,
                run_id: row.get(6)?,
                parent_run_id: row.get(7)?,
            })
        })
    }
}
