//! A connection that can run users' SQL: under the authorizer, and only until its `Stop` fires.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Instant;

use rusqlite::config::DbConfig;
use rusqlite::hooks::AuthContext;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode};

use super::callbacks::{CallbackState, ScriptState, SqlCaller};
use super::rules::{SqlRules, Tables};
use super::{database, functions, interruptible, memory};
use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::limits;
use crate::stop::{POLL_INTERVAL, Stop};

/// The steps of SQLite's virtual machine between checks of the clock. They are few, because one
/// step on a large text is slow.
const STEPS_PER_LOOK: i32 = 100;

/// A connection with the authorizer and the limits for users' SQL. Our own statements go through
/// `Deref`, and are not restricted.
pub struct GuardedConnection {
    connection: Connection,
    pub(super) tables: Option<&'static Tables>,
    shared: CallbackState,
}

impl GuardedConnection {
    /// `tables` describes a database whose schema is ours; without it the database is the user's.
    pub fn new(
        mut connection: Connection,
        tables: Option<&'static Tables>,
        clock: Clock,
    ) -> Result<Self> {
        let shared = CallbackState::new(clock);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, limits::SQL_VALUE_BYTES as i32)?;
        functions::register(&connection, &shared)?;
        if tables.is_some() {
            interruptible::replace_text_functions(&connection, &shared)?;
            interruptible::replace_like_and_glob(&connection, &shared)?;
            functions::use_our_clock(&connection, &shared)?;
            // Otherwise a misspelt "column" is taken for a string.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        }

        let judge = shared.clone();
        connection.authorizer(Some(move |request: AuthContext<'_>| {
            judge.authorize(&request)
        }))?;
        let waiter = shared.clone();
        connection.busy_handler(Some(move |attempts| {
            !waiter.is_stopped() && database::wait_for_lock(attempts)
        }))?;
        let watcher = shared.clone();
        let mut last_look = Instant::now();
        let should_interrupt = move || {
            if last_look.elapsed() < POLL_INTERVAL {
                return false;
            }
            last_look = Instant::now();
            watcher.should_interrupt()
        };
        connection.progress_handler(STEPS_PER_LOOK, Some(should_interrupt))?;
        Ok(Self {
            connection,
            tables,
            shared,
        })
    }

    pub fn clock(&self) -> Clock {
        self.shared.clock
    }

    /// Installs the interruptible `LIKE` and `GLOB` in a user's database, which starts with
    /// SQLite's own.
    pub(super) fn replace_like_and_glob(&self) -> Result<()> {
        Ok(interruptible::replace_like_and_glob(self, &self.shared)?)
    }

    /// Installs the interruptible text functions. They read a blob as UTF-8, so a database in
    /// another encoding keeps SQLite's own.
    pub(super) fn replace_text_functions(&self) -> Result<()> {
        // The encoding is known only once the schema has been read.
        let sql = "SELECT length(CAST('a' AS BLOB)) = 1 FROM (SELECT count(*) FROM sqlite_schema)";
        if self.query_row(sql, [], |row| row.get(0))? {
            interruptible::replace_text_functions(self, &self.shared)?;
        }
        Ok(())
    }

    /// Runs `work` with a script's `stop` and `caller` known to the callbacks.
    pub(super) fn on_behalf_of<T>(
        &self,
        caller: &SqlCaller,
        stop: &Stop,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.waiting_until(stop, || {
            self.shared.lock().caller = Some(caller.clone());
            work()
        })
    }

    /// Runs `work`, which gives up waiting for a lock when `stop` fires.
    pub fn waiting_until<T>(&self, stop: &Stop, work: impl FnOnce() -> Result<T>) -> Result<T> {
        *self.shared.lock() = ScriptState {
            stop: Some(stop.clone()),
            ..ScriptState::default()
        };
        let result = work();
        let reason = std::mem::take(&mut *self.shared.lock()).reason;
        result.map_err(|error| reason.unwrap_or(error))
    }

    /// Runs `work` under the authorizer and the limit on memory.
    pub(super) fn restricted<T>(&self, may_write: bool, work: impl FnOnce() -> T) -> T {
        self.shared.lock().rules = Some(SqlRules {
            may_write,
            tables: self.tables,
        });
        let stop = self.shared.lock().stop.clone();
        let value = memory::limited(stop, work);
        self.shared.lock().rules = None;
        value
    }

    /// The tables that users' statements have read since this was last called.
    pub(super) fn take_tables_read(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.shared.lock().tables_read)
    }

    /// Turns the failure of a user's statement into an error in the user's terms.
    pub(super) fn explain(&self, error: rusqlite::Error) -> Error {
        // The allocator also refuses a statement whose `Stop` has fired, and `is_stopped` then
        // records the reason.
        let is_out_of_memory = error.sqlite_error_code() == Some(ErrorCode::OutOfMemory);
        if is_out_of_memory && !self.shared.is_stopped() {
            return Error::failed(format!(
                "the query needs more memory than the limit of {}",
                limits::in_words(limits::SQL_MEMORY_BYTES)
            ));
        }
        if let Some(reason) = self.shared.lock().reason.take() {
            return reason;
        }
        let is_about_the_sql = matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::Unknown | ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch)
        );
        match error {
            _ if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                Error::failed(functions::too_long())
            }
            rusqlite::Error::SqlInputError { msg, .. } => Error::failed(msg),
            rusqlite::Error::SqliteFailure(_, Some(message)) if is_about_the_sql => {
                // Our own constraints are named with the sentence that explains them.
                match message.strip_prefix("CHECK constraint failed: ") {
                    Some(sentence) if self.tables.is_some() => Error::failed(sentence),
                    _ => Error::failed(&message),
                }
            }
            other if self.tables.is_some() => other.into(),
            // The hints for our own databases would mislead.
            other => Error::failed(other.to_string()),
        }
    }
}

impl Deref for GuardedConnection {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
