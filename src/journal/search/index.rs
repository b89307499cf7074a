//! Keeps the index in step with the notes and the chats.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use chrono::{Datelike, NaiveDate};
use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::words;
use crate::domain::{markdown, plain_text};
use crate::error::Result;
use crate::journal::{Journal, Source, daily_note, file_date, strings, text_of};
use crate::sql::{self, Durability};
use crate::stop::Stop;

/// The longest passage. It is about a paragraph, which the smallest encoders still read whole.
const PASSAGE_BYTES: usize = 600;
/// A passage's id is its document's, shifted by this, plus its number.
pub const PASSAGE_BITS: u32 = 24;
/// How long one transaction goes on, so that other processes are not kept waiting.
const TURN: Duration = Duration::from_millis(200);

/// A note or a chat. Its first passage, which may be empty, is its heading: the title and what else describes it.
pub struct Document {
    pub title: Option<String>,
    tags: Value,
    pub passages: Vec<Passage>,
}

pub struct Passage {
    pub text: String,
    pub date: Option<NaiveDate>,
    /// The position of the passage's message in its chat, from 1.
    pub position: Option<u32>,
}

impl Document {
    pub fn read(connection: &Connection, source: &str) -> Result<Option<Self>> {
        match Source::parse(source) {
            Some(Source::Note(id)) => Self::note(connection, &id),
            Some(Source::Chat(id)) => Self::chat(connection, &id),
            _ => Ok(None),
        }
    }

    fn note(connection: &Connection, id: &str) -> Result<Option<Self>> {
        let mut select = connection.prepare_cached(
            "SELECT content, date, tags, metadata FROM notes WHERE entry_id = ?1
             UNION ALL SELECT content, NULL, tags, metadata FROM pages WHERE entry_id = ?1",
        )?;
        let read = |row: &rusqlite::Row| {
            Ok((
                text_of(row, 0)?,
                row.get(1)?,
                row.get::<_, Value>(2)?,
                row.get::<_, Value>(3)?,
            ))
        };
        let Some((content, date, tags, metadata)) = select.query_row([id], read).optional()? else {
            return Ok(None);
        };
        let title = daily_note::title(id, &metadata);
        let mut values = Vec::new();
        for (key, value) in metadata.as_object().into_iter().flatten() {
            if key != "title" && !value.is_null() {
                values.push(plain_text(value));
            }
        }
        values.extend(tags.as_array().into_iter().flatten().map(plain_text));
        values.retain(|value| !file_date::other_words(value).is_empty());
        // A stated title does not hide the file's name, by which the vault links to it.
        let name = daily_note::title(id, &Value::Null).filter(|name| Some(name) != title.as_ref());
        let heading: Vec<String> = title
            .clone()
            .into_iter()
            .chain(name)
            .chain(values)
            .collect();
        let heading = heading.join("\n");

        let body = markdown::without_markup(&content);
        let texts = std::iter::once(first_piece(&heading)).chain(pieces(&body));
        let passages = texts
            .map(|text| Passage {
                text: text.into(),
                date,
                position: None,
            })
            .collect();
        Ok(Some(Self {
            title,
            tags,
            passages,
        }))
    }

    fn chat(connection: &Connection, id: &str) -> Result<Option<Self>> {
        let mut select = connection.prepare_cached(
            "SELECT concat_ws(char(10), title, summary), title || '' FROM chats WHERE session_id = ?",
        )?;
        let found = select
            .query_row([id], |row| Ok((text_of(row, 0)?, text_of(row, 1)?)))
            .optional()?;
        let Some((heading, title)) = found else {
            return Ok(None);
        };
        let mut passages = vec![Passage {
            text: first_piece(&heading).into(),
            date: None,
            position: None,
        }];
        let mut select = connection.prepare_cached(
            "SELECT role, content, date FROM messages WHERE session_id = ? ORDER BY created_at, id",
        )?;
        let messages = select.query_map([id], |row| {
            Ok((
                text_of(row, 0)?,
                text_of(row, 1)?,
                row.get::<_, NaiveDate>(2)?,
            ))
        })?;
        for (position, message) in (1..).zip(messages) {
            let (role, content, date) = message?;
            // In a chat between people, the role is the name of who spoke.
            let said = if ["user", "assistant", "system", "tool"].contains(&role.as_str()) {
                content
            } else {
                format!("{role}: {content}")
            };
            passages.extend(pieces(&said).map(|text| Passage {
                text: text.into(),
                date: Some(date),
                position: Some(position),
            }));
            // A title or a summary may tell of any of the chat's days, so the heading gets the last
            // day.
            passages[0].date = passages[0].date.max(Some(date));
        }
        Ok(Some(Self {
            title: Some(title).filter(|title| !title.is_empty()),
            tags: Value::Array(Vec::new()),
            passages,
        }))
    }
}

fn first_piece(heading: &str) -> &str {
    &heading[..heading.floor_char_boundary(2 * PASSAGE_BYTES)]
}

/// Cuts a text into passages, each at the widest gap that leaves a piece of fair size.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let most = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let after = |gap: &str| {
            most.rfind(gap)
                .map(|at| at + gap.len())
                .filter(|end| *end > PASSAGE_BYTES / 3)
        };
        let gap = if most.len() < rest.len() {
            ["\n\n", "\n", ". ", "。", " "].into_iter().find_map(after)
        } else {
            None
        };
        let (piece, later) = rest.split_at(gap.unwrap_or(most.len()));
        rest = later.trim_start();
        let piece = piece.trim_end();
        if piece.is_empty() { None } else { Some(piece) }
    })
}

pub fn digest(text: &str) -> i64 {
    Sha256::digest(text)[..8]
        .iter()
        .fold(0, |digest, byte| (digest << 8) | i64::from(*byte))
}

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
    let vectors = take_out(connection, source)?;
    let Some(Document { tags, passages, .. }) = Document::read(connection, source)? else {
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
        insert.execute((passage_id, digest, vectors.get(&digest)))?;
    }
    if !vectors.is_empty() {
        super::meaning::sketch_document(connection, id)?;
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
        if Document::read(connection, source)?.is_some() {
            connection.execute("INSERT INTO unindexed VALUES (?)", [source])?;
        }
    }
    // Removed rows stay in a full-text index until it is merged.
    Ok(connection.execute_batch("INSERT INTO search_words (search_words) VALUES ('optimize')")?)
}
