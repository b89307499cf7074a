//! Copies notes in from Markdown files and from JSON. Unlike mirrored notes, they are then the journal's own.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use chrono::NaiveDate;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde_json::{Value, json};

use super::fields::{self, missing};
use super::records;
use crate::domain::{Object, date, markdown, tags};
use crate::error::{Error, Result};
use crate::journal::daily_note::{self, DailyNote};
use crate::journal::forgotten::Forgotten;
use crate::journal::screen;
use crate::journal::vault::Vault;
use crate::journal::withdrawal::WriteTime;
use crate::journal::{
    EntryType, Journal, JournalSource, NewNote, Setup, card_files, folder, outbox, start_of_day,
    strings,
};
use crate::sql::{self, Durability};
use crate::workspace::Workspace;
use crate::{limits, text};

#[derive(Debug, Serialize)]
pub struct NoteImport {
    pub notes_added: usize,
    /// The notes whose files were edited since they were imported.
    pub notes_revised: usize,
    /// The notes that were imported before, and are unchanged.
    pub notes_known: usize,
    /// Files in a folder that have no date in their name or front matter.
    pub undated_files: Vec<String>,
    /// Files in a folder that could not be read, each with the reason.
    pub faulty_files: Vec<String>,
}

/// Notes that were read and checked, but are not stored yet.
pub struct FoundNotes<'a> {
    workspace: &'a Workspace,
    setup: Setup,
    /// The day for a record, or a file given by name, that states none.
    default_date: Option<NaiveDate>,
    notes: Vec<FoundNote>,
    undated_files: Vec<String>,
    faulty_files: Vec<String>,
}

struct FoundNote {
    stated_id: String,
    note: NewNote,
    /// The note of `notes_dir` that this is a copy of.
    original: Option<JournalSource>,
    /// The digest of its file's path and its day. `None` for a pipe.
    file: Option<String>,
}

impl<'a> FoundNotes<'a> {
    pub fn new(workspace: &'a Workspace, default_date: Option<NaiveDate>) -> Result<Self> {
        Ok(Self {
            workspace,
            setup: Setup::of(workspace)?,
            default_date,
            notes: Vec::new(),
            undated_files: Vec::new(),
            faulty_files: Vec::new(),
        })
    }

    /// Reads a folder of daily notes, one Markdown or text file, or a `.json` or `.jsonl` file.
    pub fn read_path(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            return self.read_folder(path);
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if !["json", "jsonl", "ndjson"]
            .iter()
            .any(|json| extension == *json)
        {
            return self.read_text_file(path);
        }
        let read = match std::fs::File::open(path) {
            Ok(file) => self.read_json(file),
            Err(cause) => Err(Error::invalid_input(format!("cannot read it: {cause}"))),
        };
        read.map_err(|error| error.within(path.display()))
    }

    fn read_folder(&mut self, path: &Path) -> Result<()> {
        let listing = folder::list(path)?;
        for other in listing.left_out {
            if other.is_fault {
                let fault = format!("{}: {}", path.join(other.path).display(), other.reason);
                self.faulty_files.push(fault);
            }
        }

        let own = Setup::for_folder(self.workspace, Some(path.to_owned()))?;
        let vault = Vault::around(path);
        for file in &listing.files {
            if vault.is_template(&file.path) || vault.hides(&file.path) {
                continue;
            }
            let (mut note, whole) = match DailyNote::read(&file.path) {
                Ok((note, _)) if card_files::is_card(&note.metadata) => continue,
                Ok(read) => read,
                Err(error) => {
                    self.faulty_files.push(error.message);
                    continue;
                }
            };
            note.date = vault.day_of(&file.path).or(note.date);
            self.keep_private(&own, &mut note, &whole, Path::new(&file.name), &file.path);
            if !self.add_file(note, &file.path, None) {
                self.undated_files.push(file.path.display().to_string());
            }
        }
        Ok(())
    }

    fn read_text_file(&mut self, path: &Path) -> Result<()> {
        let (mut note, whole) = DailyNote::read(path)?;
        let own = Setup::for_folder(self.workspace, path.parent().map(Path::to_owned))?;
        self.keep_private(
            &own,
            &mut note,
            &whole,
            Path::new(path.file_name().unwrap_or_default()),
            path,
        );
        if self.add_file(note, path, self.default_date) {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "{} has no date in its name or front matter",
            path.display()
        ))
        .hint("say which day it belongs to with --date"))
    }

    /// Reads JSON objects with the fields of `note list --json`.
    pub fn read_json(&mut self, source: impl Read) -> Result<()> {
        records::for_each(source, |record| {
            let note = self.note_of(&record)?;
            let mut own_id = fields::text(&record, "entry_id");
            let original = own_id
                .take_if(|id| id.starts_with("file:"))
                .map(JournalSource::Note);
            let stated_id =
                own_id.unwrap_or_else(|| id_of(&note, fields::text(&record, "created_at")));
            self.notes.push(FoundNote {
                stated_id,
                note,
                original,
                file: None,
            });
            Ok(())
        })
    }

    /// Marks a note as private if its file is private for a reason that the journal's copy would
    /// not show. `own` is the setup of the file's folder.
    fn keep_private(
        &self,
        own: &Setup,
        note: &mut DailyNote,
        whole: &str,
        name: &Path,
        path: &Path,
    ) {
        let by_path = [own, &self.setup]
            .iter()
            .any(|setup| !setup.rules_for_path(name, path).is_empty());
        let is_shown = !self
            .setup
            .privacy
            .rules_for_note(&note.content, &note.tags, &note.metadata)
            .is_empty();
        if by_path || (!is_shown && !own.privacy.rules_for_text(whole).is_empty()) {
            note.metadata.insert("private".into(), true.into());
        }
    }

    /// Adds a file's note, unless it is blank. Returns false when the note has no day.
    fn add_file(&mut self, file: DailyNote, path: &Path, default_date: Option<NaiveDate>) -> bool {
        if file.is_blank() {
            return true;
        }
        let DailyNote {
            date,
            content,
            tags,
            mut metadata,
        } = file;
        metadata.values_mut().for_each(drop_comments);
        let Some(date) = date.or(default_date) else {
            return false;
        };
        let created_at = start_of_day(date, self.setup.zone);
        let note = NewNote {
            date,
            content,
            entry_type: EntryType::Text,
            tags,
            metadata,
            created_at,
        };
        let original = self
            .setup
            .real_name(path)
            .map(|name| JournalSource::file(&name.to_string_lossy()));
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        self.notes.push(FoundNote {
            file: real.map(|real| text::digest(&format!("{} {date}", real.display()))),
            stated_id: id_of(&note, None),
            note,
            original,
        });
        true
    }

    fn note_of(&self, record: &Object) -> Result<NewNote> {
        let content = fields::text(record, "content").ok_or_else(|| missing("content"))?;
        if content.len() > limits::NOTE_BYTES {
            let limit = limits::in_words(limits::NOTE_BYTES);
            return Err(Error::invalid_input(format!(
                "`content` is larger than the limit of {limit}"
            )));
        }
        let created_at = fields::time(record, "created_at", self.setup.zone)?;
        let stated = fields::text(record, "date")
            .map(|text| date::parse(&text, self.workspace.today()))
            .transpose()?;
        let local_day = created_at.map(|time| time.with_timezone(&self.setup.zone).date_naive());
        let date = stated
            .or(local_day)
            .or(self.default_date)
            .ok_or_else(|| missing("date"))?;
        let entry_type = match fields::text(record, "entry_type") {
            Some(word) => word.parse(),
            None => Ok(EntryType::Text),
        };
        let metadata = match record.get("metadata") {
            None | Some(Value::Null) => Object::new(),
            Some(Value::Object(metadata)) => metadata.clone(),
            Some(_) => return Err(Error::invalid_input("`metadata` is not an object")),
        };
        Ok(NewNote {
            date,
            content,
            entry_type: entry_type
                .map_err(|error| Error::invalid_input(format!("`entry_type`: {error}")))?,
            tags: record
                .get("tags")
                .into_iter()
                .flat_map(daily_note::listed_tags)
                .map(str::to_owned)
                .collect(),
            metadata,
            created_at: created_at.unwrap_or_else(|| start_of_day(date, self.setup.zone)),
        })
    }
}

/// An id made from a note's content. The same note gets the same id wherever its file has moved,
/// and a different note never replaces it.
fn id_of(note: &NewNote, stated_time: Option<String>) -> String {
    let time = stated_time.unwrap_or_default();
    let digest = text::digest(&format!("{} {time} {}", note.date, note.content));
    digest[..12].to_owned()
}

/// Digests of the tags and properties that a file gives its note.
fn supplied_by(note: &NewNote) -> BTreeSet<String> {
    let tags = tags::collect(note.tags.iter().map(String::as_str), &note.content);
    tags.iter()
        .map(|tag| tag_digest(tag))
        .chain(note.metadata.keys().map(|key| text::digest(key)))
        .collect()
}

fn tag_digest(tag: &str) -> String {
    text::digest(&format!("#{tag}"))
}

/// Brings a note up to date with its file, and returns whether it changed.
///
/// `is_known` says that the note has had the file's text. That text is not brought back, as the
/// note may have been edited here since. Tags and properties that were added here stay.
fn revise(
    connection: &Connection,
    setup: &Setup,
    file: &str,
    id: &str,
    note: &NewNote,
    is_known: bool,
) -> Result<bool> {
    // With the id, SQLite looks the note up. With the digest alone, it would read every note of the view.
    let select = "SELECT content, tags, metadata, supplied FROM private_and_other_notes JOIN imported_files USING (entry_id)
                  WHERE digest = ? AND entry_id = ?";
    let found: Option<(String, Value, Value, Value)> = connection
        .query_row(select, [file, id], |row| row.try_into())
        .optional()?;
    let Some((content, old_tags, old_metadata, supplied)) = found else {
        return Ok(false);
    };
    let before: BTreeSet<String> = serde_json::from_value(supplied).unwrap_or_default();
    let mut supplied = supplied_by(note);
    let is_private = !setup
        .privacy
        .rules_for_note(&note.content, &note.tags, &note.metadata)
        .is_empty();
    let is_outdated = is_known && content != note.content;
    if is_known && !is_private && (is_outdated || supplied == before) {
        return Ok(false);
    }

    let mut tags: Vec<String> = serde_json::from_value(old_tags.clone()).unwrap_or_default();
    let mut metadata: Object = serde_json::from_value(old_metadata.clone()).unwrap_or_default();
    if is_outdated {
        supplied.extend(before);
    } else {
        tags.retain(|tag| !before.contains(&tag_digest(tag)));
        metadata.retain(|key, _| !before.contains(&text::digest(key)));
    }
    let tags = json!(tags::collect(
        tags.iter().chain(&note.tags).map(String::as_str),
        &note.content
    ));
    metadata.extend(note.metadata.clone());
    let metadata = Value::Object(metadata);
    let remember = "UPDATE imported_files SET supplied = ? WHERE digest = ?";
    connection.execute(remember, (json!(supplied), file))?;
    if is_known && tags == old_tags && metadata == old_metadata {
        return Ok(false);
    }

    // What the note had before may have been read, so it is screened as written earlier.
    screen::screen(connection, &setup.privacy, WriteTime::Now)?;
    let update =
        "UPDATE notes SET content = iif(?, content, ?), tags = ?, metadata = ? WHERE entry_id = ?";
    screen::share_again(connection, id, || {
        Ok(connection.execute(update, (is_known, &note.content, tags, metadata, id))?)
    })?;
    screen::screen(connection, &setup.privacy, WriteTime::Earlier)?;
    Ok(true)
}

/// Removes the comments from a property's value, since in the journal a property has no private
/// part. The file keeps them.
fn drop_comments(value: &mut Value) {
    match value {
        Value::String(text) => {
            let (shared, comments) = markdown::split_comments(text);
            if !comments.is_empty() {
                *text = shared.trim().to_owned();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_comments),
        Value::Object(fields) => fields.values_mut().for_each(drop_comments),
        _ => {}
    }
}

impl Journal {
    /// Stores all the notes or none. It causes no events, since old notes must start no triggers.
    pub fn import_notes(&self, found: FoundNotes) -> Result<NoteImport> {
        sql::write(&self.database, Durability::Full, |connection| {
            screen::screen(connection, &found.setup.privacy, WriteTime::Earlier)?;
            let mark = outbox::OutboxMark::now(connection)?;
            let forgotten = Forgotten::load(connection)?;
            // Revisions outlive their note, so one that was deleted since does not come back.
            let texts_of = |id: &str| {
                strings(
                    connection,
                    "SELECT content FROM private_and_other_revisions WHERE entry_id = ?",
                    [id],
                )
            };
            let mut notes_added = 0;
            let mut notes_revised = 0;
            for found_note in &found.notes {
                let FoundNote {
                    stated_id,
                    note,
                    original,
                    file,
                } = found_note;
                let is_forgotten = |id: &String| forgotten.has(&JournalSource::Note(id.clone()));
                let earlier = strings(
                    connection,
                    "SELECT entry_id FROM imported_files WHERE digest = ?",
                    [file],
                )?
                .pop();
                if original.iter().any(|file| forgotten.has(file))
                    || earlier.as_ref().is_some_and(is_forgotten)
                    || forgotten.has_text(markdown::split_comments(&note.content).0.trim())
                {
                    continue;
                }
                if let (Some(id), Some(file)) = (earlier, file) {
                    let is_known = texts_of(&id)?.contains(&note.content);
                    if revise(connection, &found.setup, file, &id, note, is_known)? {
                        notes_revised += 1;
                    }
                    continue;
                }

                // The stated id may belong to another note: two devices may each have a note 1.
                let known = texts_of(stated_id)?;
                let is_taken = !known.is_empty() && !known.contains(&note.content);
                let entry_id = if is_taken {
                    id_of(note, Some(stated_id.clone()))
                } else {
                    stated_id.clone()
                };
                if texts_of(&entry_id)?.is_empty()
                    && !is_forgotten(stated_id)
                    && !is_forgotten(&entry_id)
                {
                    note.insert(connection, &entry_id)?;
                    notes_added += 1;
                }
                if let Some(file) = file {
                    connection.execute(
                        "REPLACE INTO imported_files VALUES (?, ?, ?)",
                        (file, &entry_id, json!(supplied_by(note))),
                    )?;
                }
            }

            screen::screen(connection, &found.setup.privacy, WriteTime::Now)?;
            mark.discard()?;
            Ok(NoteImport {
                notes_added,
                notes_revised,
                notes_known: found.notes.len() - notes_added - notes_revised,
                undated_files: found.undated_files,
                faulty_files: found.faulty_files,
            })
        })
    }
}
