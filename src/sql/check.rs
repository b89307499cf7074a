//! Finds what is wrong with a user's SQL without running it.

use std::path::Path;

use rusqlite::Connection;

use super::read_only::open_untouched;
use super::{GuardedConnection, rules};
use crate::clock::Clock;
use crate::domain::sql_text::{self, Statement};
use crate::domain::suggest;
use crate::error::{Code, Error, Result};

#[derive(Debug)]
pub struct SqlFault {
    pub error: Error,
    /// The byte offset of the fault in the SQL.
    pub offset: Option<usize>,
}

impl From<Error> for SqlFault {
    fn from(error: Error) -> Self {
        Self {
            error,
            offset: None,
        }
    }
}

/// The schema to check SQL against.
#[derive(Clone, Copy)]
pub enum SchemaToCheck<'a> {
    Journal(&'a GuardedConnection),
    /// A user's database, which is opened read-only and without creating a file beside it.
    File(&'a Path),
    SyntaxOnly,
}

/// Prepares every statement under the authorizer, and changes nothing.
pub fn check(sql: &str, schema: SchemaToCheck, may_write: bool) -> Result<(), SqlFault> {
    let statements = statements(sql, may_write)?;
    let opened;
    let database = match schema {
        SchemaToCheck::Journal(journal) => journal,
        SchemaToCheck::File(path) => {
            opened = GuardedConnection::new(open_untouched(path)?, None, Clock::SYSTEM)?;
            &opened
        }
        SchemaToCheck::SyntaxOnly => {
            opened = GuardedConnection::new(
                Connection::open_in_memory().map_err(Error::from)?,
                None,
                Clock::SYSTEM,
            )?;
            &opened
        }
    };

    let mut knows_schema = !matches!(schema, SchemaToCheck::SyntaxOnly);
    for statement in statements {
        let prepared = database.restricted(may_write, || database.prepare(statement.text).err());
        if let Some(error) = prepared {
            let within = match &error {
                rusqlite::Error::SqlInputError { offset, .. } => {
                    usize::try_from(*offset).unwrap_or(0)
                }
                _ => 0,
            };
            let error = database.explain(error);
            if knows_schema || holds_for_any_schema(&error) {
                let hint = suggestion(database, &error.message);
                return Err(SqlFault {
                    error: error.maybe_hint(hint),
                    offset: Some(statement.offset + within),
                });
            }
        }
        // Later statements may use what this one would have made.
        knows_schema &= !statement.changes_schema();
    }
    Ok(())
}

/// Splits a script, and refuses what its text alone rules out.
pub(super) fn statements(sql: &str, may_write: bool) -> Result<Vec<Statement<'_>>, SqlFault> {
    let at = |offset, error| {
        Err(SqlFault {
            error,
            offset: Some(offset),
        })
    };
    if let Some((parameter, offset)) = sql_text::foreign_parameter(sql) {
        let mut name = &parameter[1..];
        if !name.starts_with(char::is_alphabetic) {
            name = "name";
        }
        let error = Error::failed(format!("`{parameter}` is not how a parameter is written"));
        return at(offset, error.hint(format!("write `:{name}`")));
    }
    let statements = sql_text::statements(sql);
    for statement in &statements {
        // The authorizer hears of VACUUM only once it runs, and of a write only if its table exists.
        if statement.verb() == "VACUUM" {
            return at(statement.offset, rules::one_database("VACUUM"));
        }
        if !may_write && (statement.changes_rows() || statement.changes_schema()) {
            return at(statement.offset, rules::only_reading());
        }
    }
    if statements.is_empty() {
        return Err(Error::failed("the SQL has no statement").into());
    }
    Ok(statements)
}

fn holds_for_any_schema(error: &Error) -> bool {
    let signs = ["syntax error", "incomplete input", "unrecognized token"];
    error.code == Code::Denied || signs.iter().any(|sign| error.message.contains(sign))
}

/// The nearest existing name to a table or column that SQLite did not find.
fn suggestion(database: &Connection, message: &str) -> Option<String> {
    let (problem, name) = message
        .split_once(": ")
        .or_else(|| message.rsplit_once(' '))?;
    let listing = if problem == "no such table" {
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"
    } else if problem == "no such column" || problem.ends_with("has no column named") {
        "SELECT DISTINCT c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE t.type IN ('table', 'view')"
    } else {
        return None;
    };
    let mut listing = database.prepare(listing).ok()?;
    let names: Vec<String> = listing
        .query_map([], |row| row.get(0))
        .ok()?
        .flatten()
        .collect();
    let name = name.rsplit('.').next()?;
    suggest::did_you_mean(
        name,
        names
            .iter()
            .map(String::as_str)
            .filter(|known| *known != name),
    )
}
