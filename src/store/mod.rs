//! `graph.db`: definitions, runs, approvals and the queue. All of its SQL is in this folder.

mod approvals;
mod calls;
mod catalogs;
mod changes;
mod cleanups;
mod columns;
#[path = "migrations/0010_conversions.rs"]
mod conversions;
mod days;
mod deferred;
mod definitions;
mod details;
mod done;
mod fingerprints;
mod health_records;
mod history;
mod hours;
mod jobs;
mod locks;
mod log_file;
mod logs;
mod overview;
mod owner;
mod reserve;
mod running;
mod runs;
mod slots;
mod sources;
mod spending;
mod stats;
mod tallies;
mod timed;
mod timings;
mod tokens;
mod total;
mod transaction;
mod transcripts;
#[path = "migrations/0011_trees.rs"]
mod trees;
mod triggers;
mod undone;
mod upkeep;
mod wakeups;
mod watches;
mod withheld;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::ReentrantMutex;
use rusqlite::{Connection, Params, Row};

pub use approvals::{ApprovalRecord, ApprovalVerdict, Decision};
pub use calls::CallOutline;
pub use catalogs::StoredCatalog;
pub use changes::StatusChange;
pub use cleanups::OwedCleanup;
pub use days::DayRun;
pub use deferred::{Pause, PendingRetry, Throttle};
pub use definitions::{DefinitionEntry, Edge, FileRecord, Relation};
pub use details::{RunDetail, StepDetail, WaitingCall};
pub use health_records::{FailureStreak, HealthRecord, MissedSlots, RunningSlot};
pub use history::{HistoryFilter, HistoryPosition};
pub use hours::Durations;
pub use jobs::{Job, JobKind, NewJob};
pub use locks::{Contender, LockState};
pub use log_file::LogChunk;
pub use overview::{OpenRun, Queued};
pub use owner::{Owner, OwnerClaim};
pub use running::SlowRun;
pub use runs::{NewRun, RecoveryCandidate, ResumeData};
pub use slots::{Slot, SlotState};
pub use sources::WaitingEvent;
pub use spending::Allowance;
pub use stats::{RunTime, ToolStats};
pub use timed::TimedRun;
pub use timings::Timings;
pub use total::Total;
pub use transaction::Transaction;
pub use transcripts::{StoredMessage, Transcript};
pub use triggers::Cursor;
pub use undone::UndoneDay;
pub use wakeups::Subscription;
pub use watches::{FileVersion, Watch};
pub use withheld::Withholding;

use crate::bell::Bell;
use crate::clock::{Clock, Timestamp};
use crate::error::Result;
use crate::sql::{self, DatabaseFormat, Migration};

const FILE_NAME: &str = "graph.db";

const FORMAT: DatabaseFormat = DatabaseFormat {
    application_id: i32::from_be_bytes(*b"tlsG"),
    // A commit logs whole pages, and a run changes a few bytes in each of several.
    page_bytes: 1024,
    migrations: &[
        Migration::Sql(include_str!("migrations/0001_graph.sql")),
        Migration::Sql(include_str!("migrations/0002_queue.sql")),
        Migration::Sql(include_str!("migrations/0003_operations.sql")),
        Migration::Sql(include_str!("migrations/0004_costs.sql")),
        Migration::Sql(include_str!("migrations/0005_remote.sql")),
        Migration::Sql(include_str!("migrations/0006_aliases.sql")),
        Migration::Sql(include_str!("migrations/0007_sources.sql")),
        Migration::Sql(include_str!("migrations/0008_changes.sql")),
        Migration::Sql(include_str!("migrations/0009_lanes.sql")),
        Migration::Code(conversions::migrate),
        Migration::Code(trees::migrate),
        Migration::Sql(include_str!("migrations/0012_journal_trees.sql")),
        Migration::Sql(include_str!("migrations/0013_freshness.sql")),
        Migration::Sql(include_str!("migrations/0014_accounts.sql")),
        Migration::Sql(include_str!("migrations/0015_runs_on.sql")),
        Migration::Sql(include_str!("migrations/0016_items.sql")),
        Migration::Sql(include_str!("migrations/0017_history.sql")),
        Migration::Sql(include_str!("migrations/0018_logs.sql")),
        Migration::Sql(include_str!("migrations/0019_includes.sql")),
    ],
};

/// One connection to the graph, which clones share. Threads take turns at it, a statement or a
/// transaction at a time, which is far quicker than contending for SQLite's own lock.
#[derive(Clone)]
pub struct Store {
    connection: Arc<ReentrantMutex<Connection>>,
    /// Empty for a graph in memory.
    state_dir: Arc<Path>,
    keeper: Arc<Keeper>,
    keeps_jobs: bool,
    lock_file: Arc<owner::LockFile>,
    wakeups: Arc<wakeups::Wakeups>,
    clock: Clock,
}

/// The party that will run the jobs which are queued through a store: usually its process.
#[derive(Default)]
struct Keeper {
    claim: OnceLock<OwnerClaim>,
    bell: Bell,
}

impl Store {
    pub fn open(state_dir: &Path, clock: Clock) -> Result<Self> {
        let connection = sql::open(&state_dir.join(FILE_NAME), &FORMAT)?;
        connection.set_prepared_statement_cache_capacity(128);
        let log_pages = reserve::keep(state_dir) / u64::from(FORMAT.page_bytes);
        connection.pragma_update(None, "wal_autocheckpoint", log_pages as u32)?;
        Ok(Self::new(connection, state_dir, clock))
    }

    /// Opens the graph for a brief read. Where SQLite has no room for the files that it shares with
    /// other processes, or for a migration, the result is a copy in memory.
    pub fn open_on_full_disk(state_dir: &Path, clock: Clock) -> Result<Self> {
        if let Ok(store) = Self::open(state_dir, clock) {
            return Ok(store);
        }
        let copy = sql::copy_to_memory(&state_dir.join(FILE_NAME), &FORMAT)?;
        Ok(Self::new(copy, state_dir, clock))
    }

    /// A graph that is never written to disk, for reading a workspace that has no state.
    pub fn in_memory(clock: Clock) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        FORMAT.migrate(&connection)?;
        Ok(Self::new(connection, Path::new(""), clock))
    }

    fn new(connection: Connection, state_dir: &Path, clock: Clock) -> Self {
        let connection = Arc::new(ReentrantMutex::new(connection));
        Self {
            connection,
            state_dir: state_dir.into(),
            lock_file: Arc::new(owner::LockFile::of(state_dir)),
            wakeups: Arc::default(),
            clock,
            keeper: Arc::default(),
            keeps_jobs: true,
        }
    }

    /// Opens another connection with the same keeper, so that a long read holds nothing up.
    pub fn reopen(&self) -> Result<Self> {
        Ok(Self {
            keeper: Arc::clone(&self.keeper),
            keeps_jobs: self.keeps_jobs,
            lock_file: Arc::clone(&self.lock_file),
            wakeups: Arc::clone(&self.wakeups),
            ..Self::open(&self.state_dir, self.clock)?
        })
    }

    /// The same connection with a new keeper, for a caller that runs its own jobs. Once the result
    /// is dropped, anyone may claim those that are left.
    pub fn with_own_keeper(&self) -> Self {
        Self {
            keeper: Arc::default(),
            ..self.clone()
        }
    }

    /// This store for a caller that will run no job, so that anyone may claim what it queues at
    /// once.
    pub fn keeping_no_jobs(self) -> Self {
        Self {
            keeps_jobs: false,
            ..self
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The bell that is rung whenever a job is queued through this store.
    pub fn bell(&self) -> &Bell {
        &self.keeper.bell
    }

    pub fn close_at_exit(self) {
        if let Some(connection) = Arc::into_inner(self.connection) {
            sql::close_at_exit(connection.into_inner());
        }
    }

    pub fn is_in_memory(&self) -> bool {
        self.state_dir.as_os_str().is_empty()
    }

    pub fn exists(state_dir: &Path) -> bool {
        Self::file_in(state_dir).exists()
    }

    pub fn file_in(state_dir: &Path) -> PathBuf {
        state_dir.join(FILE_NAME)
    }

    /// Gives the rows to `visit` until that returns false. With `dyn`, this body is not compiled again for each query.
    fn visit_rows(
        &self,
        sql: &str,
        parameters: impl Params,
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query(parameters)?;
        while let Some(row) = rows.next()? {
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }

    fn first<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.visit_rows(sql, parameters, &mut |row| {
            first = Some(read(row)?);
            Ok(false)
        })?;
        Ok(first)
    }

    fn has_row(&self, sql: &str, parameters: impl Params) -> Result<bool> {
        let found = self.first(sql, parameters, |_| Ok(()))?;
        Ok(found.is_some())
    }

    fn all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.visit_rows(sql, parameters, &mut |row| {
            all.push(read(row)?);
            Ok(true)
        })?;
        Ok(all)
    }

    /// The first row that `is_wanted`. No later one is read.
    fn find<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut is_wanted: impl FnMut(&T) -> Result<bool>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.visit_rows(sql, parameters, &mut |row| {
            let value = read(row)?;
            if is_wanted(&value)? {
                found = Some(value);
            }
            Ok(found.is_none())
        })?;
        Ok(found)
    }
}
