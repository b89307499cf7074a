//! Counts that all processes share for a while.

use rusqlite::params;

use super::columns::SqlTime;
use super::{Store, Transaction};
use crate::error::Result;
use crate::limits;
use crate::sql::Durability;

impl Transaction<'_> {
    /// Counts `key` once more, and returns how often it has been counted.
    pub fn tally(&self, key: &str) -> Result<i64> {
        let sql = "INSERT INTO tallies VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count";
        Ok(self
            .all(sql, params![key, SqlTime(self.now())], |row| row.get(0))?
            .pop()
            .unwrap_or(1))
    }
}

impl Store {
    pub fn expire_tallies(&self) -> Result<()> {
        let before = SqlTime(self.now() - limits::EVENT_MEMORY.delta());
        if self.has_row("SELECT 1 FROM tallies WHERE since < ?", [&before])? {
            self.write(Durability::Normal, |tx| {
                tx.execute("DELETE FROM tallies WHERE since < ?", [&before])
            })?;
        }
        Ok(())
    }
}
