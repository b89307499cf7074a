//! The right to write to the graph. Every method that writes is on `Transaction`, so a function that must be part of
//! its caller's commit says so in its signature.

use std::ops::Deref;
use std::time::Duration;

use rusqlite::{Params, TransactionBehavior};

use super::Store;
use crate::error::{Error, Result};
use crate::sql::{self, Durability};

/// How long `write_unless_busy` waits.
const BRIEF_WAIT: Duration = Duration::from_millis(20);

/// An open write transaction. It reads as its store does, and sees its own writes.
pub struct Transaction<'a> {
    store: &'a Store,
}

impl Store {
    /// Commits what `work` writes, or nothing if it fails.
    ///
    /// Reading a definition or masking a text can sync the files, also in the middle of a transaction. A write that
    /// begins there becomes part of the open one.
    pub fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let connection = self.connection.lock();
        let transaction = Transaction { store: self };
        if connection.is_autocommit() {
            sql::write(&connection, durability, |_| work(&transaction))
        } else {
            work(&transaction)
        }
    }

    /// Whether this thread is in the middle of a write.
    pub fn is_in_transaction(&self) -> bool {
        !self.connection.lock().is_autocommit()
    }

    /// Like `write`, but it fails soon if the graph is busy. It is for a write that can be made
    /// later, by a thread that must not be held up.
    pub fn write_unless_busy<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let Some(_turn) = self.connection.try_lock_for(BRIEF_WAIT) else {
            return Err(Error::storage("it is busy"));
        };
        sql::waiting_at_most(BRIEF_WAIT, || self.write(Durability::Normal, work))
    }

    /// Runs `work` in a transaction that is then rolled back.
    pub fn with_rollback<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let connection = self.connection.lock();
        let _rolled_back =
            rusqlite::Transaction::new_unchecked(&connection, TransactionBehavior::Immediate)?;
        work(&Transaction { store: self })
    }
}

impl Transaction<'_> {
    pub(super) fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.count_changes(sql, parameters)?;
        Ok(())
    }

    /// Runs a statement, and gives the number of rows that it changed.
    pub(super) fn count_changes(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        let connection = self.store.connection.lock();
        let mut statement = connection.prepare_cached(sql)?;
        Ok(statement.execute(parameters)?)
    }
}

impl Deref for Transaction<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}
