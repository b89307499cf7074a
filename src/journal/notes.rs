//! Adds, lists, reads and restores notes for the commands.

use chrono::NaiveDate;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::{Value, json};

use super::screen;
use super::withdrawal::WriteTime;
use super::{Journal, ListRange, Privacy, Revision};
use crate::clock::{self, Timestamp};
use crate::domain::{Object, tags, words};
use crate::error::{Error, Result};
use crate::sql::{self, Durability};

const COLUMNS: &str = "entry_id, date, content, entry_type, tags, metadata, created_at";

words! {
    pub enum EntryType {
        Text = "text",
        Voice = "voice",
    }
}

#[derive(Debug, Serialize)]
pub struct Note {
    pub entry_id: String,
    /// `None` for a file that has no day, and then so is `created_at`.
    pub date: Option<NaiveDate>,
    pub content: String,
    pub entry_type: String,
    pub tags: Value,
    pub metadata: Value,
    pub created_at: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct NoteWithHistory {
    #[serde(flatten)]
    pub note: Note,
    pub raw_transcription: Option<String>,
    /// Earlier texts, oldest first.
    pub revisions: Vec<Revision>,
}

pub struct NewNote {
    pub date: NaiveDate,
    pub content: String,
    pub entry_type: EntryType,
    /// The `#tags` in the content are added to these.
    pub tags: Vec<String>,
    pub metadata: Object,
    pub created_at: Timestamp,
}

impl Note {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            entry_id: row.get(0)?,
            date: row.get(1)?,
            content: super::text_of(row, 2)?,
            entry_type: row.get(3)?,
            tags: row.get(4)?,
            metadata: row.get(5)?,
            created_at: row.get(6)?,
        })
    }

    pub fn tag_names(&self) -> impl Iterator<Item = &str> {
        self.tags
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }
}

impl NewNote {
    pub(super) fn insert(&self, connection: &Connection, entry_id: &str) -> Result<()> {
        let tags = json!(tags::collect(
            self.tags.iter().map(String::as_str),
            &self.content
        ));
        let entry_type = self.entry_type.to_string();
        let created_at = clock::format_timestamp(self.created_at);
        let values = (
            entry_id,
            self.date,
            &self.content,
            entry_type,
            tags,
            json!(self.metadata),
            created_at,
        );
        connection
            .prepare_cached(&format!(
                "INSERT INTO notes ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            ))?
            .execute(values)?;
        Ok(())
    }
}

impl Journal {
    /// Adds a note, which is on the disk when this returns. `event_depth` is given to the events
    /// that it causes.
    pub fn add_note(&self, note: &NewNote, privacy: &Privacy, event_depth: u32) -> Result<Note> {
        sql::write(&self.database, Durability::Full, |connection| {
            screen::screen(connection, privacy, WriteTime::Earlier)?;
            let mark = super::outbox::OutboxMark::now(connection)?;
            let entry_id: String =
                connection.query_row("SELECT lower(hex(randomblob(6)))", [], |row| row.get(0))?;
            note.insert(connection, &entry_id)?;
            screen::screen(connection, privacy, WriteTime::Now)?;
            mark.set_depth(event_depth)?;
            Ok(self.note(&entry_id)?.note)
        })
    }

    pub fn notes(&self, period: &ListRange, tag: Option<&str>) -> Result<Vec<Note>> {
        let mut select = self.database.prepare(&format!(
            "SELECT {COLUMNS} FROM private_and_other_notes WHERE date BETWEEN ?1 AND ?2
             AND (?4 IS NULL OR EXISTS (SELECT 1 FROM json_each(tags) WHERE instr(as_tag(value) || '/', as_tag(?4) || '/') = 1))
             ORDER BY date DESC, created_at DESC, id DESC LIMIT ?3"
        ))?;
        let (from, to, limit) = period.bounds();
        Ok(select
            .query_map((from, to, limit, tag), Note::from_row)?
            .collect::<Result<_, _>>()?)
    }

    pub fn notes_by_day(&self) -> Result<std::collections::BTreeMap<NaiveDate, i64>> {
        let mut select = self
            .database
            .prepare("SELECT date, count(*) FROM notes GROUP BY date")?;
        Ok(select
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_, _>>()?)
    }

    /// Finds a note, private or not. `id` may be the start of an id.
    pub fn note(&self, id: &str) -> Result<NoteWithHistory> {
        let entry_id = self.whole_id(
            "SELECT entry_id AS id FROM private_and_other_notes",
            id,
            "note",
        )?;
        let select = format!("SELECT {COLUMNS} FROM private_and_other_notes WHERE entry_id = ?");
        let note = self
            .database
            .query_row(&select, [&entry_id], Note::from_row)?;
        let mut revisions =
            self.revisions("private_and_other_revisions WHERE entry_id = ?", &entry_id)?;
        let select = "SELECT max(content) FROM private_and_other_revisions WHERE entry_id = ? AND revision = 1 AND entry_type = 'voice'";
        let raw_transcription = self
            .database
            .query_row(select, [&entry_id], |row| row.get(0))?;
        revisions.pop();
        Ok(NoteWithHistory {
            note,
            raw_transcription,
            revisions,
        })
    }

    /// Makes an earlier text the present one, as a new revision. A deleted note comes back.
    pub fn restore_note(
        &self,
        id: &str,
        revision: u32,
        privacy: &Privacy,
    ) -> Result<NoteWithHistory> {
        sql::write(&self.database, Durability::Full, |connection| {
            let ids = "SELECT entry_id AS id FROM private_and_other_revisions UNION SELECT entry_id FROM notes";
            let entry_id = self.whole_id(ids, id, "note")?;
            // The owner has now chosen its text, whatever a tool made it from.
            for table in ["taken_notes", "note_sources"] {
                connection.execute(
                    &format!("DELETE FROM {table} WHERE entry_id = ?"),
                    [&entry_id],
                )?;
            }
            let restored = screen::share_again(connection, &entry_id, || {
                Ok(connection.execute(
                "INSERT INTO notes (entry_id, date, content, entry_type, created_at)
                 SELECT entry_id, date, content, entry_type, created_at FROM private_and_other_revisions WHERE entry_id = ? AND revision = ?
                 ON CONFLICT (entry_id) DO UPDATE SET content = excluded.content",
                (&entry_id, revision),)?)
            })?;
            if restored > 0 {
                screen::screen(connection, privacy, WriteTime::Earlier)?;
                return self.note(&entry_id);
            }
            let revisions =
                self.revisions("private_and_other_revisions WHERE entry_id = ?", &entry_id)?;
            let last = revisions.len();
            if last == 0 {
                return Err(Error::usage(format!(
                    "{entry_id} is mirrored from notes_dir, and has no revisions here"
                )));
            }
            Err(
                Error::not_found(format!("the note {entry_id} has no revision {revision}"))
                    .hint(format!("its last revision is {last}")),
            )
        })
    }
}
