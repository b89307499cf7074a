//! Keeps the index in step with the notes and the chats.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use chrono::Datelike;
use rusqlite::{Connection, OptionalExtension};

use super::document::{PASSAGE_BITS, SearchDocument, digest};
use super::{vectors, words};
use crate::error::Result;
use crate::journal::{Journal, strings};
use crate::sql::{self, Durability};
use crate::stop::Stop;

/// How long one transaction goes on, so that other processes are not kept waiting.
const TURN: Duration = Duration::from_millis(200);

impl Journal {
    /// Indexes the notes and chats that changed. It takes no lock when there are none.
    pub fn update_index(&self, stop: &Stop) -> Result<()> {
        while next_unindexed(&self.database)?.is_some() {
            stop.check()?;
            self.database.waiting_until(stop, || {
                sql::write(&self.database, Durability::Normal, index_for_one_turn)
            })?;
        }
        Ok(())
    }
}

fn next_unindexed(connection: &Connection) -> Result<Option<String>> {
    Ok(strings(connection, "SELECT source FROM unindexed LIMIT 1", [])?.pop())
}

fn index_for_one_turn(connection: &Connection) -> Result<()> {
    let start = Instant::now();
    let mut rows = Vec::new();
    while start.elapsed() < TURN
        && let Some(source) = next_unindexed(connection)?
    {
        rows.extend(index(connection, &source)?);
    }

    // All rows go in one statement, since FTS5 writes out a segment after every statement.
    let sql = "INSERT INTO search_words (rowid, words) SELECT value ->> 0, value ->> 1 FROM jsonb_each(?)";
    connection
        .prepare_cached(sql)?
        .execute([serde_json::json!(rows)])?;
    Ok(())
}

/// Indexes one document, and returns its row for `search_words`. A passage whose text has not
/// changed keeps its vector.
fn index(connection: &Connection, source: &str) -> Result<Option<(i64, String)>> {
    let old_vectors = take_out(connection, source)?;
    let Some(SearchDocument { tags, passages, .. }) = SearchDocument::read(connection, source)?
    else {
        return Ok(None);
    };
    let mut text = String::new();
    let mut layout = Vec::new();
    let mut count = 0u32;
    for passage in &passages {
        for word in words::split(&passage.text) {
            text.extend([&words::stem(&word), " "]);
            count += 1;
        }
        layout.extend(count.to_le_bytes());
        let day = passage.date.map_or(0, |date| date.num_days_from_ce());
        layout.extend(day.to_le_bytes());
    }

    connection
        .prepare_cached("INSERT INTO search_documents VALUES (NULL, ?, ?, ?)")?
        .execute((source, tags, layout))?;
    let id = connection.last_insert_rowid();
    let mut insert = connection.prepare_cached("INSERT INTO search_passages VALUES (?, ?, ?)")?;
    for (passage_id, passage) in (id << PASSAGE_BITS..)
        .zip(&passages)
        .filter(|(_, passage)| !passage.text.is_empty())
    {
        let digest = digest(&passage.text);
        insert.execute((passage_id, digest, old_vectors.get(&digest)))?;
    }
    if !old_vectors.is_empty() {
        vectors::sketch_document(connection, id)?;
    }
    Ok(Some((id, text)))
}

/// Removes a document from the index, and returns the vectors that it had, by the digests of their
/// texts.
fn take_out(connection: &Connection, source: &str) -> Result<HashMap<i64, Vec<u8>>> {
    connection
        .prepare_cached("DELETE FROM unindexed WHERE source = ?")?
        .execute([source])?;
    let mut select =
        connection.prepare_cached("SELECT id FROM search_documents WHERE source = ?")?;
    let Some(id) = select
        .query_row([source], |row| row.get::<_, i64>(0))
        .optional()?
    else {
        return Ok(HashMap::new());
    };
    for table in ["search_documents", "search_words", "search_sketches"] {
        connection
            .prepare_cached(&format!("DELETE FROM {table} WHERE rowid = ?"))?
            .execute([id])?;
    }
    let mut delete = connection.prepare_cached(
        "DELETE FROM search_passages WHERE id >= ? AND id < ? RETURNING digest, vector",
    )?;
    let rows = delete.query_map([id << PASSAGE_BITS, (id + 1) << PASSAGE_BITS], |row| {
        row.try_into()
    })?;
    let rows: Vec<(i64, Option<Vec<u8>>)> = rows.collect::<Result<_, _>>()?;
    Ok(rows
        .into_iter()
        .filter_map(|(digest, vector)| Some((digest, vector?)))
        .collect())
}

/// Removes every word of these sources from the index. What remains of them is indexed again at the
/// next search.
pub fn erase(connection: &Connection, sources: &BTreeSet<String>) -> Result<()> {
    for source in sources {
        take_out(connection, source)?;
        if SearchDocument::read(connection, source)?.is_some() {
            connection.execute("INSERT INTO unindexed VALUES (?)", [source])?;
        }
    }
    // Removed rows stay in a full-text index until it is merged.
    Ok(connection.execute_batch("INSERT INTO search_words (search_words) VALUES ('optimize')")?)
}
