//! Copies notes in from Markdown files and from JSON. Unlike mirrored notes, they are then the journal's own.

use std::io::Read;
use std::path::Path;

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::Value;

use super::fields::{self, missing};
use super::records;
use crate::domain::{Object, date, markdown};
use crate::error::{Error, Result};
use crate::journal::daily_note::{self, DailyNote};
use crate::journal::privacy::Forgotten;
use crate::journal::screen::{self, Arrival};
use crate::journal::vault::Vault;
use crate::journal::{
    EntryType, Journal, NewNote, Setup, Source, card_files, folder, outbox, start_of_day, strings,
};
use crate::sql::{self, Durability};
use crate::{limits, text};

#[derive(Debug, Serialize)]
pub struct NoteImport {
    pub notes_added: usize,
    /// Imported before.
    pub notes_known: usize,
    /// Files in a folder that have no date in their name or front matter.
    pub undated_files: Vec<String>,
    /// Files in a folder that could not be read, each with why.
    pub faulty_files: Vec<String>,
}

/// Notes that were read and checked, but are not stored yet.
pub struct FoundNotes {
    /// The day that a relative date counts from.
    today: NaiveDate,
    setup: Setup,
    /// The day of a file or record, given by name, that states none.
    default_date: Option<NaiveDate>,
    notes: Vec<FoundNote>,
    undated_files: Vec<String>,
    faulty_files: Vec<String>,
}

struct FoundNote {
    stated_id: String,
    note: NewNote,
    /// The note of `notes_dir` that it is a copy of.
    original: Option<Source>,
}

impl FoundNotes {
    pub fn new(today: NaiveDate, setup: Setup, default_date: Option<NaiveDate>) -> Self {
        Self {
            today,
            setup,
            default_date,
            notes: Vec::new(),
            undated_files: Vec::new(),
            faulty_files: Vec::new(),
        }
    }

    /// A folder of daily notes, one Markdown or text file, or a `.json` or `.jsonl` file.
    pub fn read_path(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            let listing = folder::list(path)?;
            let faults = listing.left_out.into_iter().filter(|other| other.is_fault);
            self.faulty_files.extend(
                faults
                    .map(|other| format!("{}: {}", path.join(other.path).display(), other.reason)),
            );
            let vault = Vault::around(path);
            for file in listing
                .files
                .iter()
                .filter(|file| !vault.is_template(&file.path))
            {
                let note = match DailyNote::read(&file.path) {
                    Ok(note) if card_files::is_card(&note.metadata) => continue,
                    Ok(note) => DailyNote {
                        date: vault.day_of(&file.path).or(note.date),
                        ..note
                    },
                    Err(error) => {
                        self.faulty_files.push(error.message);
                        continue;
                    }
                };
                if !self.add_file(note, Path::new(&file.name), &file.path, None) {
                    self.undated_files.push(file.path.display().to_string());
                }
            }
            return Ok(());
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if ["json", "jsonl", "ndjson"]
            .iter()
            .any(|json| extension == *json)
        {
            let file = std::fs::File::open(path)
                .map_err(|cause| Error::invalid_input(format!("cannot read it: {cause}")));
            return file
                .and_then(|file| self.read_json(file))
                .map_err(|error| error.within(path.display()));
        }
        if self.add_file(
            DailyNote::read(path)?,
            Path::new(path.file_name().unwrap_or_default()),
            path,
            self.default_date,
        ) {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "{} has no date in its name or front matter",
            path.display()
        ))
        .hint("say which day it belongs to with --date"))
    }

    /// Objects with the fields of `note list --json`.
    pub fn read_json(&mut self, source: impl Read) -> Result<()> {
        records::for_each(source, |record| {
            let note = self.note_of(&record)?;
            let mut own_id = fields::text(&record, "entry_id");
            let original = own_id
                .take_if(|id| id.starts_with("file:"))
                .map(Source::Note);
            let stated_id =
                own_id.unwrap_or_else(|| id_of(&note, fields::text(&record, "created_at")));
            self.notes.push(FoundNote {
                stated_id,
                note,
                original,
            });
            Ok(())
        })
    }

    /// False when the note has no day.
    fn add_file(
        &mut self,
        file: DailyNote,
        name: &Path,
        path: &Path,
        default_date: Option<NaiveDate>,
    ) -> bool {
        if file.is_blank() {
            return true;
        }
        let DailyNote {
            date,
            content,
            tags,
            mut metadata,
        } = file;
        if self.setup.excludes(name, path) {
            metadata.insert("private".into(), true.into());
        }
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
            .map(|name| Source::file(&name.to_string_lossy()));
        self.notes.push(FoundNote {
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
            .map(|text| date::parse(&text, self.today))
            .transpose()?;
        let local_day = created_at.map(|time| time.with_timezone(&self.setup.zone).date_naive());
        let date = stated
            .or(local_day)
            .or(self.default_date)
            .ok_or_else(|| missing("date"))?;
        let entry_type =
            fields::text(record, "entry_type").map_or(Ok(EntryType::Text), |word| word.parse());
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

/// The same note gets the same id wherever its file has moved, and a different one never replaces it.
fn id_of(note: &NewNote, stated_time: Option<String>) -> String {
    text::digest(&format!(
        "{} {} {}",
        note.date,
        stated_time.unwrap_or_default(),
        note.content
    ))[..12]
        .to_owned()
}

impl Journal {
    /// Stores them all or none, and causes no events: old notes are not news.
    pub fn import_notes(&self, found: FoundNotes) -> Result<NoteImport> {
        sql::write(&self.database, Durability::Full, |connection| {
            screen::screen(connection, &found.setup.privacy, Arrival::Earlier)?;
            let (mark, forgotten) = (outbox::Mark::now(connection)?, Forgotten::load(connection)?);
            // Revisions outlive their note, so one that was deleted since does not come back.
            let texts_of = |id: &str| {
                strings(
                    connection,
                    "SELECT content FROM private_and_other_revisions WHERE entry_id = ?",
                    [id],
                )
            };
            let mut notes_added = 0;
            for FoundNote {
                stated_id,
                note,
                original,
            } in &found.notes
            {
                if original.iter().any(|file| forgotten.has(file))
                    || forgotten.has_text(markdown::split_comments(&note.content).0.trim())
                {
                    continue;
                }
                // Two devices may each have a note 1.
                let known = texts_of(stated_id)?;
                let is_taken = !known.is_empty() && !known.contains(&note.content);
                let entry_id = if is_taken {
                    id_of(note, Some(stated_id.clone()))
                } else {
                    stated_id.clone()
                };
                if texts_of(&entry_id)?.is_empty()
                    && ![stated_id, &entry_id]
                        .iter()
                        .any(|id| forgotten.has(&Source::Note((*id).clone())))
                {
                    note.insert(connection, &entry_id)?;
                    notes_added += 1;
                }
            }
            screen::screen(connection, &found.setup.privacy, Arrival::Now)?;
            mark.discard()?;
            Ok(NoteImport {
                notes_added,
                notes_known: found.notes.len() - notes_added,
                undated_files: found.undated_files,
                faulty_files: found.faulty_files,
            })
        })
    }
}
