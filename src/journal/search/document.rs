//! Reads a note or a chat as a document, and cuts it into passages.

use chrono::NaiveDate;
use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::domain::{markdown, plain_text};
use crate::error::Result;
use crate::journal::{JournalSource, daily_note, file_date, text_of};

/// The longest passage. It is about a paragraph, which the smallest encoders still read whole.
const PASSAGE_BYTES: usize = 600;
/// A passage's id is its document's, shifted by this, plus its number.
pub const PASSAGE_BITS: u32 = 24;

/// A note or a chat. Its first passage, which may be empty, is its heading: the title and what else describes it.
pub struct SearchDocument {
    pub title: Option<String>,
    pub tags: Value,
    pub passages: Vec<Passage>,
}

pub struct Passage {
    pub text: String,
    pub date: Option<NaiveDate>,
    /// The position of the passage's message in its chat, from 1.
    pub position: Option<u32>,
}

impl SearchDocument {
    pub fn read(connection: &Connection, source: &str) -> Result<Option<Self>> {
        match JournalSource::parse(source) {
            Some(JournalSource::Note(id)) => Self::note(connection, &id),
            Some(JournalSource::Chat(id)) => Self::chat(connection, &id),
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
