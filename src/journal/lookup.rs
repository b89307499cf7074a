//! Helpers for reading notes, chats and cards: ranges of days, ids by their start, revisions, and
//! values as text.

use chrono::NaiveDate;
use rusqlite::functions::Context;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, Row};
use serde::Serialize;

use super::Journal;
use crate::error::{Error, Result};

/// Which notes, cards or chats to list. The newest come first.
#[derive(Debug, Default)]
pub struct ListRange {
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub limit: Option<u32>,
}

impl ListRange {
    /// The values for `date BETWEEN ?1 AND ?2 … LIMIT ?3`.
    pub(super) fn bounds(&self) -> (String, String, i64) {
        let from = self
            .from
            .map_or_else(|| "0000-01-01".into(), |day| day.to_string());
        let to = self
            .to
            .map_or_else(|| "9999-12-31".into(), |day| day.to_string());
        (from, to, self.limit.map_or(-1, i64::from))
    }
}

#[derive(Debug, Serialize)]
pub struct Revision {
    /// Counted from 1.
    pub revision: u32,
    pub content: String,
    pub created_at: String,
}

impl Journal {
    /// Finds the one id that is `start` or begins with it. `ids` is SQL that selects all ids, as
    /// `id`.
    pub(super) fn whole_id(&self, ids: &str, start: &str, noun: &str) -> Result<String> {
        let select = format!(
            "SELECT id FROM ({ids}) WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 3"
        );
        let found: Vec<String> = self
            .database
            .prepare(&select)?
            .query_map([start], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        match &found[..] {
            [first, others @ ..] if !start.is_empty() && (first == start || others.is_empty()) => {
                Ok(first.clone())
            }
            [_, _, ..] => Err(Error::usage(format!(
                "more than one {noun}'s id starts with `{start}`"
            ))
            .hint(format!("give more of it, such as {}", found.join(" or ")))),
            _ => Err(Error::not_found(format!("there is no {noun} `{start}`"))
                .hint(format!("see `tools {noun} list`"))),
        }
    }

    /// The texts of a note or a card, oldest first and ending with the present one. `source` is a
    /// table and a condition that takes `id`.
    pub(super) fn revisions(&self, source: &str, id: &str) -> Result<Vec<Revision>> {
        let mut select = self.database.prepare(&format!(
            "SELECT revision, content, created_at FROM {source} ORDER BY revision"
        ))?;
        let revision = |row: &Row| {
            Ok(Revision {
                revision: row.get(0)?,
                content: text_of(row, 1)?,
                created_at: row.get(2)?,
            })
        };
        Ok(select
            .query_map([id], revision)?
            .collect::<Result<_, _>>()?)
    }
}

/// Reads a column as text, lossily. Users' SQL can store bytes that are not text, and one such row
/// must not break a whole list.
pub fn text_of(row: &Row, index: usize) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(index)?.as_bytes().unwrap_or_default()).into_owned())
}

/// Runs a query, and returns the first column of each row.
pub fn strings(connection: &Connection, sql: &str, parameters: impl Params) -> Result<Vec<String>> {
    Ok(connection
        .prepare_cached(sql)?
        .query_map(parameters, |row| text_of(row, 0))?
        .collect::<Result<_, _>>()?)
}

/// An argument of an SQL function as text. NULL is empty.
pub fn text_argument(call: &Context, index: usize) -> String {
    match call.get_raw(index) {
        ValueRef::Integer(number) => number.to_string(),
        other => String::from_utf8_lossy(other.as_bytes().unwrap_or_default()).into_owned(),
    }
}
