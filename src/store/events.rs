use rusqlite::params;

use super::Store;
use super::columns::{Json, Time};
use crate::error::Result;
use crate::model::Object;

impl Store {
    /// Stores an event for this process to dispatch. `depth` counts the events that led to it.
    pub fn add_event(&self, name: &str, payload: &Object, depth: u32) -> Result<()> {
        let sql = "INSERT INTO events (name, depth, owner, created_at, payload) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![name, depth, self.owner()?, Time::now(), Json(payload)]).map(drop)
    }
}
