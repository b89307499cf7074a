//! What users' SQL may do. It is an allow-list: `Statement::readonly` is true even for ATTACH.

use rusqlite::hooks::{AuthAction, AuthContext};

use crate::error::{Error, Result};

/// Pragmas that only report, whatever their argument.
const REPORTING_PRAGMAS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that only report when they have no argument. Full-text search needs `data_version`.
const READABLE_PRAGMAS: &[&str] = &[
    "application_id",
    "collation_list",
    "compile_options",
    "data_version",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "function_list",
    "page_count",
    "page_size",
    "schema_version",
    "user_version",
];

/// The tables of a database whose schema is ours, as far as users' SQL may change them.
#[derive(Debug)]
pub struct Tables {
    pub writable: &'static [&'static str],
    /// FTS5 tables. They write their shadow tables through SQL of their own, which passes the authorizer.
    pub indexes: &'static [&'static str],
    /// The tables that users' SQL cannot even read.
    pub hidden: &'static [&'static str],
    /// Columns that hold JSON text, and are returned parsed.
    pub json_columns: &'static [&'static str],
}

#[derive(Debug, Clone, Copy)]
pub struct SqlRules {
    pub may_write: bool,
    /// `None` for the user's own database.
    pub tables: Option<&'static Tables>,
}

impl SqlRules {
    pub fn judge(&self, request: &AuthContext) -> Result<()> {
        use AuthAction::*;
        match request.action {
            Read { table_name, .. } => self
                .tables
                .map_or(Ok(()), |tables| tables.judge_read(table_name)),
            Select | Recursive => Ok(()),
            Function {
                function_name: name @ ("load_extension" | "fts3_tokenizer"),
            } => Err(Error::denied(format!("SQL may not call {name}()"))),
            Function { .. } => Ok(()),
            Pragma {
                pragma_name,
                pragma_value,
            } => judge_pragma(pragma_name, pragma_value),
            Attach { .. } | Detach { .. } => Err(one_database("ATTACH")),
            Transaction { .. } | Savepoint { .. } => Err(Error::denied(
                "SQL may not begin or end a transaction",
            )
            .hint("leave that statement out: the whole query already runs in one transaction")),
            // SQLite asks this on the way to DDL, which is judged itself, and on first use of a
            // table-valued function. It refuses a direct write by itself.
            Insert { table_name } | Update { table_name, .. } | Delete { table_name }
                if matches!(table_name, "sqlite_master" | "sqlite_temp_master") =>
            {
                Ok(())
            }
            _ if !self.may_write => Err(only_reading()),
            Insert { table_name } | Update { table_name, .. } | Delete { table_name } => {
                let by_trigger = request.accessor.is_some();
                match self.tables {
                    Some(tables) if !by_trigger => tables.judge_write(table_name),
                    _ => Ok(()),
                }
            }
            Unknown { code, .. } => Err(Error::denied(format!(
                "SQL may not do this (SQLite action {code})"
            ))),
            _ if self.tables.is_some() => {
                Err(Error::denied("SQL may not change the journal's schema")
                    .hint("keep tables of your own in a SQLite file, and name it in `database`"))
            }
            _ => Ok(()),
        }
    }
}

impl Tables {
    fn judge_read(&self, table: &str) -> Result<()> {
        // A table of which no column is read is named as it was typed.
        if self
            .hidden
            .iter()
            .any(|hidden| table.eq_ignore_ascii_case(hidden))
        {
            return Err(Error::denied(format!(
                "`{table}` may hold what is private, so SQL cannot read it"
            )));
        }
        Ok(())
    }

    fn judge_write(&self, table: &str) -> Result<()> {
        // Defensive mode keeps users' own statements off the shadow tables.
        let is_shadow = |index: &&str| {
            table
                .strip_prefix(index)
                .is_some_and(|rest| rest.starts_with('_'))
        };
        if self.writable.contains(&table) || self.indexes.iter().any(is_shadow) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "`{table}` is kept by the journal itself and can only be read"
        ))
        .hint(format!("SQL may write {}", self.writable.join(", "))))
    }
}

fn judge_pragma(name: &str, value: Option<&str>) -> Result<()> {
    let name = name.to_ascii_lowercase();
    if REPORTING_PRAGMAS.contains(&&*name)
        || (value.is_none() && READABLE_PRAGMAS.contains(&&*name))
    {
        return Ok(());
    }
    Err(
        Error::denied(format!("SQL may not use PRAGMA {name} like this"))
            .hint("only pragmas that report, such as table_info, are allowed"),
    )
}

pub fn only_reading() -> Error {
    Error::denied("this SQL writes, but it may only read")
        .hint("a tool that writes needs `risk: write-local` or higher")
}

pub fn one_database(verb: &str) -> Error {
    Error::denied(format!(
        "SQL may not use {verb}: a query works on its one database, in one transaction"
    ))
}
