//! Events that wait. A row is first the event itself, then one delivery for each trigger that it matches.

use rusqlite::{Row, params};

use super::columns::{Json, Time};
use super::{Owner, Store};
use crate::clock::Timestamp;
use crate::domain::{Name, Object, RunId};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct Event {
    pub name: String,
    pub payload: Object,
    /// How many events led to it.
    pub depth: u32,
    pub created_at: Timestamp,
}

/// An event on its way to one trigger.
#[derive(Debug)]
pub struct Delivery {
    pub event: Event,
    pub trigger: Name,
    /// Made beforehand: after a crash, the existence of this run says whether it was delivered.
    pub run_id: RunId,
}

fn event(row: &Row) -> rusqlite::Result<Event> {
    let (name, Json(payload), depth, created_at) = row.try_into()?;
    Ok(Event { name, payload, depth, created_at })
}

impl Store {
    /// Stores an event for this process to dispatch. `depth` counts the events that led to it.
    pub fn add_event(&self, name: &str, payload: &Object, depth: u32) -> Result<()> {
        let sql = "INSERT INTO events (name, depth, owner, created_at, payload) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![name, depth, self.owner()?, Time::now(), Json(payload)]).map(drop)
    }

    /// Like `add_event`, unless the event with this key is here already.
    pub fn add_event_once(&self, key: &str, name: &str, payload: &Object, depth: u32) -> Result<()> {
        let sql =
            "INSERT INTO events (key, name, depth, owner, created_at, payload) SELECT ?1, ?2, ?3, ?4, ?5, ?6
                   WHERE NOT EXISTS (SELECT 1 FROM events WHERE key = ?1)";
        self.execute(sql, params![key, name, depth, self.owner()?, Time::now(), Json(payload)]).map(drop)
    }

    pub fn has_own_events(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE owner = ? AND trigger_name IS NULL";
        Ok(self.first(sql, [Owner::this_process()], |_| Ok(()))?.is_some())
    }

    /// Removes this process's events, oldest first. Their deliveries belong in the same transaction.
    pub fn take_own_events(&self) -> Result<Vec<Event>> {
        let own = "FROM events WHERE owner = ? AND trigger_name IS NULL";
        let events = self.all(
            &format!("SELECT name, payload, depth, created_at {own} ORDER BY id"),
            [self.owner()?],
            event,
        )?;
        self.execute(&format!("DELETE {own}"), [self.owner()?])?;
        Ok(events)
    }

    pub fn add_delivery(&self, event: Event, trigger: Name) -> Result<Delivery> {
        let run_id = RunId::generate();
        self.execute(
            "INSERT INTO events (name, depth, owner, created_at, payload, trigger_name, run_id) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![event.name, event.depth, self.owner()?, Time(event.created_at), Json(&event.payload), trigger, run_id],
        )?;
        Ok(Delivery { event, trigger, run_id })
    }

    pub fn remove_delivery(&self, delivery: &Delivery) -> Result<()> {
        self.execute("DELETE FROM events WHERE run_id = ?", [delivery.run_id]).map(drop)
    }

    /// Leaves a delivery for the next scheduler, as if this process had died.
    pub fn abandon_delivery(&self, delivery: &Delivery) -> Result<()> {
        self.execute("UPDATE events SET owner = ? WHERE run_id = ?", params![Owner::NOBODY, delivery.run_id])
            .map(drop)
    }

    pub fn dead_event_owners(&self) -> Result<Vec<Owner>> {
        let owners =
            self.all("SELECT owner FROM events GROUP BY owner ORDER BY min(id)", [], |row| row.get(0))?;
        Ok(owners.into_iter().filter(|owner| !self.is_alive(*owner)).collect())
    }

    /// Makes a dead process's events this one's, and gives its deliveries whose runs were never recorded.
    pub fn adopt_events(&self, dead: Owner) -> Result<Vec<Delivery>> {
        self.execute(
            "DELETE FROM events WHERE owner = ? AND EXISTS (SELECT 1 FROM runs WHERE run_id = events.run_id)",
            [dead],
        )?;
        let sql = "SELECT name, payload, depth, created_at, trigger_name, run_id FROM events
                   WHERE owner = ? AND trigger_name IS NOT NULL ORDER BY id";
        let deliveries = self.all(sql, [dead], |row| {
            Ok(Delivery { event: event(row)?, trigger: row.get(4)?, run_id: row.get(5)? })
        })?;
        self.execute("UPDATE events SET owner = ? WHERE owner = ?", [self.owner()?, dead])?;
        Ok(deliveries)
    }
}
