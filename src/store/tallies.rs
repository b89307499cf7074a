//! Counts that all processes share for a while.

use rusqlite::params;

use super::Store;
use super::columns::Time;
use crate::error::Result;
use crate::{clock, limits};

impl Store {
    /// Counts `key` once more, and gives how often it has been counted.
    pub fn tally(&self, key: &str) -> Result<i64> {
        let sql = "INSERT INTO tallies VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count";
        Ok(self
            .all(sql, params![key, Time::now()], |row| row.get(0))?
            .pop()
            .unwrap_or(1))
    }

    pub fn expire_tallies(&self) -> Result<()> {
        let before = Time(clock::now() - limits::EVENT_MEMORY.delta());
        if self
            .first("SELECT 1 FROM tallies WHERE since < ?", [&before], |_| {
                Ok(())
            })?
            .is_some()
        {
            self.execute("DELETE FROM tallies WHERE since < ?", [&before])?;
        }
        Ok(())
    }
}
