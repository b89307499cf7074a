//! Runs a user's statements, all in one transaction.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use super::values::{self, RowCollector};
use super::{Durability, GuardedConnection, SqlCaller, check, database, interruptible, rules};
use crate::clock::Clock;
use crate::domain::Object;
use crate::domain::sql_text::{self, Statement};
use crate::error::{Code, Context, Error, Result};
use crate::limits;
use crate::stop::Stop;

/// The application ids of the graph and of the journal, which each copy of them has too.
const OWN_IDS: [&[u8; 4]; 2] = [b"tlsG", b"tlsJ"];

/// A user's SQL, with all that is needed to run it.
pub struct SqlScript<'a> {
    pub sql: &'a str,
    pub parameters: &'a Object,
    pub may_write: bool,
    pub expected_rows: Option<ExpectedRows<'a>>,
    pub stop: &'a Stop,
    pub caller: SqlCaller,
}

/// A query and the rows that it returned earlier. The script runs only if it still returns each of
/// them.
#[derive(Clone, Copy)]
pub struct ExpectedRows<'a> {
    pub sql: &'a str,
    pub parameters: &'a Object,
    pub rows: &'a [Object],
}

#[derive(Debug, Default)]
pub struct SqlOutcome {
    /// The rows of the last statement that has result columns.
    pub rows: Vec<Object>,
    /// Rows inserted, updated or deleted by the statements themselves, not by triggers.
    pub changes: u64,
    /// The last card written.
    pub card_id: Option<String>,
    pub tables_read: BTreeSet<String>,
}

impl SqlScript<'_> {
    pub fn writes(&self) -> bool {
        self.may_write && !sql_text::only_reads(self.sql)
    }
}

/// Runs the script on the user's own SQLite file, which must exist.
pub fn run_on_file(path: &Path, script: &SqlScript, clock: Clock) -> Result<SqlOutcome> {
    if !path.is_file() {
        return Err(
            Error::failed(format!("the database {} does not exist", path.display())).hint(
                "check the tool's `database`; to start a new database, create an empty file there",
            ),
        );
    }

    let access = if script.writes() {
        OpenFlags::SQLITE_OPEN_READ_WRITE
    } else {
        OpenFlags::SQLITE_OPEN_READ_ONLY
    };
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .context(|| format!("cannot open {}", path.display()))?;
    let database = GuardedConnection::new(connection, None, clock)?;
    let refuse_own = || {
        let id: i32 = database.pragma_query_value(None, "application_id", |row| row.get(0))?;
        if OWN_IDS.contains(&&id.to_be_bytes()) {
            let message = format!(
                "{} is a copy of one of tools' own databases, which a query cannot open",
                path.display()
            );
            return Err(Error::denied(message).hint("it may hold what is private"));
        }
        Ok(())
    };

    // `Normal` leaves the file's own setting alone, and SQLite's default syncs every commit.
    let attempt = || {
        database.transaction(script, Durability::Normal, || {
            refuse_own()?;
            database.replace_text_functions()?;
            database.execute_script(script)
        })
    };
    // Only SQLite's own LIKE and GLOB use an index, so they go first, with patterns too short to take long.
    database.set_limit(
        Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH,
        limits::SQL_INDEXED_PATTERN_BYTES as i32,
    )?;
    let mut result = attempt();
    // SQLite has no error code for this.
    if matches!(&result, Err(error) if error.message.contains(interruptible::TOO_COMPLEX)) {
        database.replace_like_and_glob()?;
        result = attempt();
    }
    result.map_err(|error| match error.code {
        Code::Storage => Error::failed(error.message).within(path.display()),
        _ => error,
    })
}

impl GuardedConnection {
    /// Runs `work` in the script's transaction, which takes the write lock only if the script writes.
    pub fn transaction<T>(
        &self,
        script: &SqlScript,
        durability: Durability,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.on_behalf_of(&script.caller, script.stop, || {
            if script.writes() {
                return database::write(self, durability, |_| work());
            }
            let _snapshot = self.unchecked_transaction()?;
            work()
        })
    }

    /// Runs the statements. Call it inside `transaction`.
    pub fn execute_script(&self, script: &SqlScript) -> Result<SqlOutcome> {
        if let Some(expected_rows) = script.expected_rows {
            self.check_expected_rows(expected_rows, script)?;
        }
        let may_write = script.writes();
        let mut outcome = SqlOutcome::default();
        for statement in check::statements(script.sql, may_write).map_err(|fault| fault.error)? {
            script.stop.check()?;
            let rows = self.restricted(may_write, || {
                self.rows_of(statement, script.parameters, may_write)
            })?;
            outcome.rows = rows.unwrap_or(outcome.rows);
            if statement.changes_rows() {
                outcome.changes += self.changes();
            }
        }
        Ok(SqlOutcome {
            tables_read: self.take_tables_read(),
            ..outcome
        })
    }

    fn check_expected_rows(&self, expected_rows: ExpectedRows, script: &SqlScript) -> Result<()> {
        let ExpectedRows {
            sql,
            parameters,
            rows,
        } = expected_rows;
        let query = SqlScript {
            sql,
            parameters,
            may_write: false,
            expected_rows: None,
            stop: script.stop,
            caller: script.caller.clone(),
        };
        let current: HashSet<Object> = self.execute_script(&query)?.rows.into_iter().collect();
        if rows.iter().all(|row| current.contains(row)) {
            return Ok(());
        }
        Err(Error::failed("what was read has been edited meanwhile, so nothing was written").hint(
            "run it again; if this repeats, `query` has a column that changes by itself, such as the time",
        ))
    }

    /// Runs one statement and returns its rows, or `None` if it has no result columns.
    fn rows_of(
        &self,
        statement: Statement,
        parameters: &Object,
        may_write: bool,
    ) -> Result<Option<Vec<Object>>> {
        let explain = |error| self.explain(error);
        let mut prepared = self.prepare(statement.text).map_err(explain)?;
        if !may_write && !prepared.readonly() {
            return Err(rules::only_reading());
        }
        for index in 1..=prepared.parameter_count() {
            let name = prepared
                .parameter_name(index)
                .and_then(|name| name.strip_prefix(':'));
            let value = values::bindable(name.and_then(|name| parameters.get(name)));
            prepared.raw_bind_parameter(index, value).map_err(explain)?;
        }

        let has_columns = prepared.column_count() > 0;
        let mut collector = RowCollector::new(
            &prepared,
            self.tables.map_or(&[], |tables| tables.json_columns),
        );
        let mut rows = prepared.raw_query();
        while let Some(row) = rows.next().map_err(explain)? {
            collector.push(row)?;
        }
        Ok(has_columns.then_some(collector.rows))
    }
}
