//! The events that the journal's SQL triggers wrote, which wait here to be moved to the graph.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use rusqlite::hooks::Action;
use serde_json::Value;

use super::Journal;
use crate::domain::Object;
use crate::error::Result;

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
    /// All the events in the outbox, oldest first.
    pub fn pending_events(&self) -> Result<Vec<JournalEvent>> {
        let mut select = self
            .database
            .prepare("SELECT id, key, name, payload, depth FROM outbox ORDER BY id")?;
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

    /// Those of the pending events that this connection wrote.
    pub fn own_events(&self) -> Result<Vec<JournalEvent>> {
        let own_ids = self
            .own_ids
            .0
            .lock()
            .map(|ids| ids.clone())
            .unwrap_or_default();
        if own_ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut events = self.pending_events()?;
        events.retain(|event| own_ids.contains(&event.id));
        Ok(events)
    }

    /// Whether this connection may have written pending events. It does not ask the database.
    pub fn has_own_events(&self) -> bool {
        self.own_ids.0.lock().is_ok_and(|ids| !ids.is_empty())
    }

    /// Removes events from the outbox once they are in the queue. `events` must be all of
    /// `own_events` or `pending_events`, since the connection then has no own events.
    pub fn forget_events(&self, events: &[JournalEvent]) -> Result<()> {
        if !events.is_empty() {
            let ids: Value = events.iter().map(|event| event.id).collect();
            self.database.execute(
                "DELETE FROM outbox WHERE id IN (SELECT value FROM json_each(?))",
                [ids],
            )?;
        }
        if let Ok(mut ids) = self.own_ids.0.lock() {
            ids.clear();
        }
        Ok(())
    }
}

/// The ids of the events that one connection wrote, so that a command waits only for its own.
#[derive(Default)]
pub struct OwnEventIds(Arc<Mutex<HashSet<i64>>>);

impl OwnEventIds {
    pub fn track(connection: &mut Connection) -> Result<Self> {
        let own_ids = Self::default();
        let ids = Arc::clone(&own_ids.0);
        connection.update_hook(Some(move |action, _: &str, table: &str, id| {
            if action == Action::SQLITE_INSERT
                && table == "outbox"
                && let Ok(mut ids) = ids.lock()
            {
                ids.insert(id);
            }
        }))?;
        Ok(own_ids)
    }
}

/// A position in the outbox. Inside one write transaction, every event after it is that
/// transaction's own.
pub struct OutboxMark<'a> {
    connection: &'a Connection,
    last_id: i64,
}

impl<'a> OutboxMark<'a> {
    pub fn now(connection: &'a Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT coalesce(max(id), 0) FROM outbox")?;
        Ok(Self {
            connection,
            last_id: select.query_row([], |row| row.get(0))?,
        })
    }

    pub fn set_depth(&self, depth: u32) -> Result<()> {
        self.connection.execute(
            "UPDATE outbox SET depth = ? WHERE id > ?",
            (depth, self.last_id),
        )?;
        Ok(())
    }

    /// Deletes the events after this position, as old notes that arrive in bulk must start no
    /// triggers.
    pub fn discard(&self) -> Result<()> {
        self.connection
            .prepare_cached("DELETE FROM outbox WHERE id > ?")?
            .execute([self.last_id])?;
        Ok(())
    }

    pub fn cards_written(&self) -> Result<Vec<String>> {
        let sql = "SELECT payload ->> 'card_id' FROM outbox WHERE id > ? AND name = 'card.written' ORDER BY id";
        let mut select = self.connection.prepare(sql)?;
        Ok(select
            .query_map([self.last_id], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }
}
