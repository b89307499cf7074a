//! Decides what becomes of each file that the mirror finds changed or gone, and stores it.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use super::daily_note::DailyNote;
use super::folder::{LeftOut, NoteFile};
use super::forgotten::Forgotten;
use super::privacy::PrivacyRule;
use super::vault::{self, Vault};
use super::withdrawal::withdraw;
use super::{JournalSource, Setup, blocks, card_files, moved, start_of_day, strings};
use crate::domain::markdown;
use crate::error::{Error, Result};
use crate::{clock, limits, text};

const UNDATED: &str = "it has no day, so it is only searched";

/// One pass of the mirror over the changed files.
pub struct Intake<'a> {
    connection: &'a Connection,
    setup: &'a Setup,
    template: &'a str,
    forgotten: Forgotten,
    card_files: HashSet<String>,
    /// The names and texts of the notes whose files are gone, unless they turn up under another name.
    deleted: Vec<(String, String)>,
}

enum FileVerdict {
    /// A shared note, with the comments that were taken out of it.
    Note(DailyNote, String),
    /// A private file, with its whole text.
    Private(PrivacyRule, String),
    Forgotten,
    /// A file that is no note, with the reason.
    Nothing(&'static str),
    Unreadable(Error),
}

impl<'a> Intake<'a> {
    pub fn new(connection: &'a Connection, setup: &'a Setup, template: &'a str) -> Result<Self> {
        let card_files = strings(connection, "SELECT path FROM card_files", [])?
            .into_iter()
            .collect();
        Ok(Self {
            connection,
            setup,
            template,
            forgotten: Forgotten::load(connection)?,
            card_files,
            deleted: Vec::new(),
        })
    }

    /// Removes a file from the journal. If it `is_deleted`, `finish` withdraws what was made from
    /// it.
    pub fn remove(&mut self, name: &str, is_deleted: bool) -> Result<()> {
        if let Some(text) = self.stored(name)?
            && is_deleted
        {
            self.deleted.push((name.to_owned(), text));
        }
        self.connection
            .prepare_cached("DELETE FROM mirror_files WHERE path = ?")?
            .execute([name])?;
        moved::note_private(self.connection, &JournalSource::file(name), "")?;
        self.delete(name, &["notes", "pages"])
    }

    /// Judges a new or changed file, and stores it or records why it is left out.
    pub fn take(&mut self, file: &NoteFile, vault: &Vault) -> Result<()> {
        let source = JournalSource::file(&file.name);
        let before = self.stored(&file.name)?;
        let verdict = self.judge(file, vault)?;
        if !matches!(verdict, FileVerdict::Forgotten) && self.forgotten.has(&source) {
            Forgotten::remove_file(self.connection, &file.name)?;
        }

        let is_private = matches!(verdict, FileVerdict::Private(..));
        let (reason, is_fault) = match verdict {
            FileVerdict::Note(note, comments) => {
                // Only a comment that could be read until now has to be taken back.
                let was_shared = |comment: &&str| {
                    before
                        .as_ref()
                        .is_some_and(|before| before.contains(comment))
                        && !note.content.contains(comment)
                };
                let hidden: Vec<&str> =
                    comments.lines().map(str::trim).filter(was_shared).collect();
                if !hidden.is_empty() {
                    withdraw(self.connection, &source, &hidden.join("\n"), false)?;
                }
                moved::note_private(self.connection, &source, &comments)?;
                if let Some(before) = &before {
                    moved::note_edit(self.connection, &source, before, &note.content)?;
                }
                return self.store(file, &note);
            }
            FileVerdict::Private(rule, whole) => {
                if let Some(text) = before {
                    withdraw(self.connection, &source, &text, false)?;
                }
                moved::note_private(self.connection, &source, &whole)?;
                (
                    rule.reason().to_owned(),
                    rule == PrivacyRule::BrokenFrontMatter,
                )
            }
            FileVerdict::Forgotten => {
                let whole = text::read_prose(&file.path, limits::NOTE_BYTES).unwrap_or_default();
                Forgotten::add_file(self.connection, &file.name, &file.path, &whole)?;
                return self.remove(&file.name, false);
            }
            FileVerdict::Nothing(reason) => {
                // To empty a note is to delete it.
                if let Some(text) = before {
                    self.deleted.push((file.name.clone(), text));
                }
                (reason.to_owned(), false)
            }
            FileVerdict::Unreadable(Error { message, hint, .. }) => match hint {
                Some(hint) => (format!("{message}; {hint}"), true),
                None => (message, true),
            },
        };

        self.delete(&file.name, &["notes", "pages"])?;
        let left_out = LeftOut {
            path: String::new(),
            reason,
            is_fault,
        };
        record(
            self.connection,
            &file.name,
            file.stamp,
            Some(&left_out),
            is_private,
        )
    }

    /// Withdraws what was made from the deleted notes. `files` are all that the folder has.
    pub fn finish(self, files: &[NoteFile]) -> Result<()> {
        for (name, text) in &self.deleted {
            withdraw(self.connection, &JournalSource::file(name), text, false)?;
        }
        self.forgotten.note_present(self.connection, files)
    }

    fn judge(&self, file: &NoteFile, vault: &Vault) -> Result<FileVerdict> {
        if self.forgotten.has_file(&file.name, &file.path) {
            return Ok(FileVerdict::Forgotten);
        }
        let by_path = self.setup.rules_for_path(Path::new(&file.name), &file.path);
        let read = || text::read_prose(&file.path, limits::NOTE_BYTES);
        if by_path.contains(&PrivacyRule::HiddenByVault) {
            return Ok(FileVerdict::Private(
                PrivacyRule::HiddenByVault,
                read().unwrap_or_default(),
            ));
        }
        if let Some(rule) = by_path.first() {
            return Ok(FileVerdict::Private(
                rule.clone(),
                read().unwrap_or_default(),
            ));
        }
        if vault.is_template(&file.path) {
            return Ok(FileVerdict::Nothing("it is a template"));
        }

        let whole = match read() {
            Ok(whole) => whole,
            Err(error) => return Ok(FileVerdict::Unreadable(error)),
        };
        if let Some(rule) = self.setup.privacy.rules_for_text(&whole).first() {
            return Ok(FileVerdict::Private(rule.clone(), whole));
        }

        let (shared, comments) = markdown::split_comments(&whole);
        let mut note = DailyNote::parse(&shared, &file.name);
        note.date = vault.day_of(&file.path).or(note.date);
        let verdict =
            if self.forgotten.has_text(&note.content) && self.stored(&file.name)?.is_none() {
                FileVerdict::Forgotten
            } else if card_files::is_card(&note.metadata)
                || self.card_files.contains(&*file.path.to_string_lossy())
            {
                FileVerdict::Nothing("it is a card")
            } else if note.is_blank() && !comments.is_empty() {
                FileVerdict::Private(PrivacyRule::Comment, whole)
            } else if note.is_blank() {
                FileVerdict::Nothing("it is empty")
            } else if note.date.is_some() && vault::is_untouched(&shared, self.template) {
                FileVerdict::Nothing("it is the untouched template")
            } else if self.setup.is_copy_of_private(
                &file.name,
                &file.path,
                &shared,
                self.template,
                &self.forgotten,
            )? {
                FileVerdict::Private(PrivacyRule::Copy, whole)
            } else {
                FileVerdict::Note(note, comments.join("\n"))
            };
        Ok(verdict)
    }

    fn store(&mut self, file: &NoteFile, note: &DailyNote) -> Result<()> {
        let DailyNote {
            date,
            content,
            tags,
            metadata,
        } = note;
        if let Some(moved) = self.deleted.iter().position(|(_, text)| text == content) {
            // The file was renamed. What was made from it under its old name must still follow it,
            // should it become private.
            let (old_name, _) = self.deleted.swap_remove(moved);
            let old = JournalSource::file(&old_name);
            let new = JournalSource::file(&file.name);
            for table in ["card_sources", "note_sources", "sentences", "former_names"] {
                let rename = format!("UPDATE OR REPLACE {table} SET source = ? WHERE source = ?");
                self.connection.execute(&rename, (&new, &old))?;
            }
            self.connection.execute(
                "INSERT OR IGNORE INTO former_names VALUES (?, ?)",
                (new, old),
            )?;
        }
        let name = &file.name;
        let tags = json!(tags);
        let metadata = json!(metadata);
        if date.is_some() {
            self.delete(name, &["pages"])?;
        } else {
            self.delete(name, &["notes", "pages"])?;
        }
        blocks::add(self.connection, name, content)?;

        let Some(date) = *date else {
            let mut insert = self
                .connection
                .prepare_cached("INSERT INTO pages VALUES ('file:' || ?, ?, ?, ?)")?;
            insert.execute((name, content, tags, metadata))?;
            let undated = LeftOut {
                path: String::new(),
                reason: UNDATED.into(),
                is_fault: false,
            };
            return record(self.connection, name, file.stamp, Some(&undated), false);
        };
        let mut upsert = self.connection.prepare_cached(
            "INSERT INTO notes (entry_id, date, content, tags, metadata, created_at)
             VALUES ('file:' || ?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (entry_id) DO UPDATE SET date = ?2, content = ?3, tags = ?4, metadata = ?5, created_at = ?6
             WHERE (date, content, tags, metadata) <> (?2, ?3, ?4, ?5)",
        )?;
        upsert.execute((
            name,
            date,
            content,
            tags,
            metadata,
            clock::format_timestamp(start_of_day(date, self.setup.zone)),
        ))?;
        record(self.connection, name, file.stamp, None, false)
    }

    /// The text that the journal has for the file `name`.
    fn stored(&self, name: &str) -> Result<Option<String>> {
        let select = "SELECT content FROM notes WHERE entry_id = ?1 UNION ALL SELECT content FROM pages WHERE entry_id = ?1";
        Ok(strings(self.connection, select, [format!("file:{name}")])?.pop())
    }

    fn delete(&self, name: &str, tables: &[&str]) -> Result<()> {
        blocks::remove(self.connection, name)?;
        for table in tables {
            self.connection
                .prepare_cached(&format!(
                    "DELETE FROM {table} WHERE entry_id = 'file:' || ?"
                ))?
                .execute([name])?;
        }
        Ok(())
    }
}

/// Writes a file's row of `mirror_files`.
pub fn record(
    connection: &Connection,
    name: &str,
    stamp: Option<i64>,
    left_out: Option<&LeftOut>,
    is_private: bool,
) -> Result<()> {
    let reason = left_out.map(|why| &why.reason);
    let is_fault = left_out.is_some_and(|why| why.is_fault);
    connection
        .prepare_cached("REPLACE INTO mirror_files VALUES (?, ?, ?, ?, ?)")?
        .execute((name, stamp, reason, is_fault, is_private))?;
    Ok(())
}
