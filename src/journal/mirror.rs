//! Keeps the journal's copy of `notes_dir` current. The user's files are only ever read.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use super::daily_note::DailyNote;
use super::folder::{self, NoteFile};
use super::{Journal, file_date, outbox, start_of_day};
use crate::clock::{self, Zone};
use crate::error::{Error, Result};
use crate::sql::{self, Durability};

/// What the last pass saw.
#[derive(PartialEq)]
struct Sight {
    folder: Option<String>,
    /// Of all names and stamps. Absent when a file had no stamp.
    fingerprint: Option<String>,
}

impl Sight {
    fn stored(connection: &Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT folder, fingerprint FROM mirror")?;
        Ok(select.query_row([], |row| Ok(Self { folder: row.get(0)?, fingerprint: row.get(1)? }))?)
    }

    fn of(folder: Option<&Path>, files: &[NoteFile]) -> Self {
        let mut hasher = DefaultHasher::new();
        files.iter().for_each(|file| (&file.name, file.stamp).hash(&mut hasher));
        Self {
            folder: folder.map(|folder| folder.display().to_string()),
            fingerprint: files.iter().all(|file| file.stamp.is_some()).then(|| hasher.finish().to_string()),
        }
    }
}

impl Journal {
    /// When nothing changed, this costs one `stat` per file and takes no lock.
    pub fn mirror(&self, notes_dir: Option<&Path>, zone: Zone) -> Result<()> {
        let before = Sight::stored(&self.database)?;
        if notes_dir.is_none() && before.folder.is_none() {
            return Ok(());
        }
        let files = list(notes_dir)?;
        if before.fingerprint.is_some() && before == Sight::of(notes_dir, &files) {
            return Ok(());
        }
        // Listed again under the lock, or this could undo what another process has just seen.
        sql::write(&self.database, Durability::Normal, |connection| update(connection, notes_dir, zone))
    }
}

fn list(notes_dir: Option<&Path>) -> Result<Vec<NoteFile>> {
    notes_dir.map_or(Ok(Vec::new()), folder::markdown_files).map_err(|error| {
        error.within("notes_dir").hint("mount it, or correct `notes_dir` in tools.yaml; no note was removed")
    })
}

fn update(connection: &Connection, notes_dir: Option<&Path>, zone: Zone) -> Result<()> {
    let files = list(notes_dir)?;
    let sight = Sight::of(notes_dir, &files);
    let is_same_folder = Sight::stored(connection)?.folder == sight.folder;
    let mut known: HashMap<String, Option<i64>> = connection
        .prepare("SELECT path, stamp FROM mirror_files")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    if let Some(folder) = notes_dir.filter(|_| is_same_folder && !known.is_empty()) {
        refuse_bare_mount_point(folder)?;
    }
    let is_changed = |file: &&NoteFile| {
        let known_stamp = known.remove(&file.name).flatten();
        file.stamp.is_none() || known_stamp != file.stamp
    };
    let changed: Vec<&NoteFile> = files.iter().filter(is_changed).collect();

    connection.execute("UPDATE mirror SET is_writing = 1", [])?;
    for name in known.keys() {
        remove_note(connection, name)?;
        connection.prepare_cached("DELETE FROM mirror_files WHERE path = ?")?.execute([name])?;
    }
    let gone: HashSet<&str> = known.keys().map(|name| base_name(name)).collect();
    for file in changed {
        let mark = outbox::Mark::now(connection)?;
        store(connection, file, zone)?;
        // Neither the notes that a folder already had, nor one that only moved, are new.
        if !is_same_folder || gone.contains(base_name(&file.name)) {
            mark.discard()?;
        }
    }
    let finish = "UPDATE mirror SET is_writing = 0, folder = ?, fingerprint = ?";
    connection.execute(finish, (sight.folder, sight.fingerprint))?;
    Ok(())
}

/// A disk that is not mounted leaves an empty folder, which must not be taken for a deletion.
fn refuse_bare_mount_point(folder: &Path) -> Result<()> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Ok(());
    }
    Err(Error::failed(format!("notes_dir: {} is empty, but it had notes", folder.display()))
        .hint("mount it; or, if you emptied it yourself, put any file in it. No note was removed"))
}

fn store(connection: &Connection, file: &NoteFile, zone: Zone) -> Result<()> {
    let note = match DailyNote::read(&file.path, &file.name) {
        Ok(note) => Some(note).filter(|note| !note.is_blank()),
        Err(error) if file_date::of_path(&file.name).is_some() => return Err(error.within("notes_dir")),
        // Nothing says that it is a daily note.
        Err(_) => None,
    };
    if let Some(DailyNote { date: Some(date), content, tags, metadata }) = note {
        let mut upsert = connection.prepare_cached(
            "INSERT INTO notes (entry_id, date, content, tags, metadata, created_at)
             VALUES ('file:' || ?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (entry_id) DO UPDATE SET date = ?2, content = ?3, tags = ?4, metadata = ?5, created_at = ?6
             WHERE (date, content, tags, metadata) <> (?2, ?3, ?4, ?5)",
        )?;
        let created_at = clock::format_timestamp(start_of_day(date, zone));
        upsert.execute((&file.name, date, content, json!(tags), json!(metadata), created_at))?;
    } else {
        remove_note(connection, &file.name)?;
    }
    connection
        .prepare_cached("REPLACE INTO mirror_files VALUES (?, ?)")?
        .execute((&file.name, file.stamp))?;
    Ok(())
}

fn remove_note(connection: &Connection, name: &str) -> Result<()> {
    connection.prepare_cached("DELETE FROM notes WHERE entry_id = 'file:' || ?")?.execute([name])?;
    Ok(())
}

fn base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
