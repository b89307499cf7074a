//! Events that the journal's triggers wrote, waiting to be moved to the graph.

use rusqlite::Connection;
use serde_json::Value;

use super::Journal;
use crate::error::Result;
use crate::model::Object;

#[derive(Debug, Clone)]
pub struct JournalEvent {
    /// Never reused.
    pub id: i64,
    /// Globally unique.
    pub key: String,
    pub name: String,
    pub payload: Object,
    pub depth: u32,
}

impl Journal {
    /// Oldest first.
    pub fn pending_events(&self) -> Result<Vec<JournalEvent>> {
        let mut select =
            self.database.prepare("SELECT id, key, name, payload, depth FROM outbox ORDER BY id")?;
        let events = select.query_map([], |row| {
            let payload = serde_json::from_value(row.get::<_, Value>(3)?).unwrap_or_default();
            Ok(JournalEvent {
                id: row.get(0)?,
                key: row.get(1)?,
                name: row.get(2)?,
                payload,
                depth: row.get(4)?,
            })
        })?;
        Ok(events.collect::<Result<_, _>>()?)
    }

    pub fn forget_events(&self, through_id: i64) -> Result<()> {
        self.database.execute("DELETE FROM outbox WHERE id <= ?", [through_id])?;
        Ok(())
    }
}

/// A place in the outbox. Inside one write transaction, every event after it is that transaction's own.
pub struct Mark<'a> {
    connection: &'a Connection,
    last_id: i64,
}

impl<'a> Mark<'a> {
    pub fn now(connection: &'a Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT coalesce(max(id), 0) FROM outbox")?;
        Ok(Self { connection, last_id: select.query_row([], |row| row.get(0))? })
    }

    pub fn set_depth(&self, depth: u32) -> Result<()> {
        self.connection.execute("UPDATE outbox SET depth = ? WHERE id > ?", (depth, self.last_id))?;
        Ok(())
    }

    /// Takes the events back: old notes that arrive in bulk are not news.
    pub fn discard(&self) -> Result<()> {
        self.connection.prepare_cached("DELETE FROM outbox WHERE id > ?")?.execute([self.last_id])?;
        Ok(())
    }

    pub fn cards_written(&self) -> Result<Vec<String>> {
        let sql =
            "SELECT payload ->> 'card_id' FROM outbox WHERE id > ? AND name = 'card.written' ORDER BY id";
        let mut select = self.connection.prepare(sql)?;
        Ok(select.query_map([self.last_id], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
