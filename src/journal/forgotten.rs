//! Recognises what was forgotten, so that it does not come back. Only digests are kept, so not even
//! a name stays.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use super::folder::NoteFile;
use super::{JournalSource, phrases, vault};
use crate::error::Result;
use crate::{limits, text};

/// The digests of forgotten ids, names and texts. That of a file's name maps to the identity of the
/// file that had the name.
pub struct Forgotten(HashMap<String, Option<String>>);

impl Forgotten {
    pub fn load(connection: &Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT digest, file FROM forgotten")?;
        let rows = select.query_map([], |row| row.try_into())?;
        Ok(Self(rows.collect::<Result<_, _>>()?))
    }

    pub fn add(connection: &Connection, key: &str) -> Result<()> {
        let mut insert =
            connection.prepare_cached("INSERT OR IGNORE INTO forgotten VALUES (?, NULL)")?;
        insert.execute([text::digest(key)])?;
        Ok(())
    }

    /// Records which file has the name now, and the phrases by which its text can be recognised.
    pub fn add_file(connection: &Connection, name: &str, path: &Path, text: &str) -> Result<()> {
        let template = vault::stored_template(connection)?;
        for phrase in phrases::identifying_phrases(text, &template) {
            Self::add(connection, &format!("{name}\n{phrase}"))?;
        }
        connection.execute(
            "REPLACE INTO forgotten VALUES (?, ?)",
            (digest_of_name(name), identity(path)),
        )?;
        Ok(())
    }

    pub fn remove_file(connection: &Connection, name: &str) -> Result<()> {
        connection.execute(
            "DELETE FROM forgotten WHERE digest = ?",
            [digest_of_name(name)],
        )?;
        Ok(())
    }

    /// Clears the identity of each forgotten file that is not among `files`, so that a later file
    /// of that name counts as another.
    pub fn note_present(&self, connection: &Connection, files: &[NoteFile]) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let present: Vec<String> = files
            .iter()
            .map(|file| digest_of_name(&file.name))
            .collect();
        let update = "UPDATE forgotten SET file = '' WHERE file IS NOT '' AND digest NOT IN (SELECT value FROM json_each(?))";
        connection.execute(update, [json!(present)])?;
        Ok(())
    }

    pub fn has(&self, source: &JournalSource) -> bool {
        self.has_text(&source.to_string())
    }

    /// Whether this is the file that was forgotten, however it was edited, or a new one with some of its text.
    pub fn has_file(&self, name: &str, path: &Path) -> bool {
        if !self.has(&JournalSource::file(name)) {
            return false;
        }
        let Some(Some(then)) = self.0.get(&digest_of_name(name)) else {
            return true;
        };
        if !path.exists() {
            return false;
        }
        let Ok(text) = text::read_prose(path, limits::NOTE_BYTES) else {
            return true;
        };
        let is_known = |phrase: &String| self.has_text(&format!("{name}\n{phrase}"));
        *then == identity(path) || phrases::identifying_phrases(&text, "").iter().any(is_known)
    }

    /// Whether this exact text was forgotten, which recognises a file that has been renamed.
    pub fn has_text(&self, content: &str) -> bool {
        !self.0.is_empty() && self.0.contains_key(&text::digest(content))
    }
}

fn digest_of_name(name: &str) -> String {
    text::digest(&JournalSource::file(name).to_string())
}

/// A digest of a file's inode and birth time, or an empty string if there is no file. A new file
/// can get the inode of a deleted one, but not its birth time.
fn identity(path: &Path) -> String {
    match path.metadata() {
        Ok(about) => text::digest(&format!("{} {:?}", about.ino(), about.created().ok())),
        Err(_) => String::new(),
    }
}
