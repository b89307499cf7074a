//! `graph.db`: definitions, runs, approvals and events. All of its SQL is in this folder.

mod approvals;
mod changes;
mod columns;
mod days;
mod definitions;
mod details;
mod events;
mod history;
mod logs;
mod owner;
mod runs;
mod slots;
mod transcripts;
mod triggers;
mod upkeep;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Params, Row};

pub use approvals::{ApprovalRecord, Decision, Verdict};
pub use definitions::{Edge, Entry, FileRecord, Relation};
pub use details::{RunDetail, WaitingCall};
pub use events::{Delivery, Event};
pub use history::HistoryFilter;
pub use logs::LogChunk;
pub use owner::Owner;
pub use runs::OpenTree;
pub use slots::{Slot, SlotState};
pub use transcripts::Transcript;
pub use triggers::{Cursor, FileVersion, Watch};

use crate::error::Result;
use crate::sql::{self, Durability, Format};

const FILE_NAME: &str = "graph.db";

const FORMAT: Format = Format {
    application_id: i32::from_be_bytes(*b"tlsG"),
    // A commit logs whole pages, and a run changes a few bytes in each of several.
    page_bytes: 1024,
    migrations: &[include_str!("migrations/0001_graph.sql")],
};

/// One connection, for one thread.
pub struct Store {
    connection: Connection,
    state_dir: PathBuf,
}

impl Store {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let connection = sql::open(&state_dir.join(FILE_NAME), &FORMAT)?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { connection, state_dir: state_dir.to_owned() })
    }

    /// A graph that is never written to disk, for a look at a workspace that has no state.
    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        FORMAT.migrate(&connection)?;
        Ok(Self { connection, state_dir: PathBuf::new() })
    }

    pub fn close_at_exit(self) {
        sql::close_at_exit(self.connection);
    }

    pub fn exists(state_dir: &Path) -> bool {
        Self::file_in(state_dir).exists()
    }

    pub fn file_in(state_dir: &Path) -> PathBuf {
        state_dir.join(FILE_NAME)
    }

    /// Runs `work` in one transaction, or as part of the one that is open already.
    pub fn atomically<T>(&self, durability: Durability, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.connection.is_autocommit() {
            sql::write(&self.connection, durability, |_| work())
        } else {
            work()
        }
    }

    /// Runs `work` and takes back whatever it wrote.
    pub fn rehearse<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _rolled_back =
            rusqlite::Transaction::new_unchecked(&self.connection, rusqlite::TransactionBehavior::Immediate)?;
        work()
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    fn first<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(parameters, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }
}
