//! Adds a note to the end of its day's file, for `notes_append`.

use std::io::{Read, Write};
use std::path::Path;

use serde_json::json;

use super::notes::Note;
use super::privacy::Forgotten;
use super::vault::Vault;
use super::{Journal, NewNote, Setup, Source, daily_note, strings};
use crate::clock;
use crate::domain::tags;
use crate::error::{Context, Error, Result};

impl Journal {
    /// Gives what was added, under the id of the file.
    pub fn append_note(&self, note: &NewNote, notes_dir: &Path, setup: &Setup) -> Result<Note> {
        self.mirror(setup)?;
        let vault = Vault::around(notes_dir);
        let mut path = vault.file_for(note.date);
        let stays_within = |name: &Path| name.components().all(|part| part.as_os_str() != "..");
        if !path.strip_prefix(notes_dir).is_ok_and(stays_within) {
            path = notes_dir.join(format!("{}.md", note.date));
        }
        if !path.exists() {
            let select = "SELECT entry_id FROM notes WHERE date = ? AND entry_id GLOB 'file:*'";
            let days_files = strings(&self.database, select, [note.date])?;
            let untitled = days_files
                .iter()
                .find(|id| daily_note::title(id, &json!({})).is_none());
            path = untitled.map_or(path, |id| notes_dir.join(&id["file:".len()..]));
        }
        let name = path
            .strip_prefix(notes_dir)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned();
        if Forgotten::load(&self.database)?.has(&Source::file(&name)) {
            return Err(Error::usage(format!("{name} was forgotten, so a note in it would never be read"))
                .hint("give another --date, or set `notes_append: false` to store the note in the journal"));
        }
        let (written, all) = (
            tags::collect([], &note.content),
            tags::collect(note.tags.iter().map(String::as_str), &note.content),
        );
        let mut text = note.content.clone();
        for tag in all.iter().filter(|tag| !written.contains(tag)) {
            text += &if tag.contains(' ') {
                format!(" #[[{tag}]]")
            } else {
                format!(" #{tag}")
            };
        }
        if vault.is_logseq && !text.starts_with("- ") {
            text = format!("- {}", text.replace('\n', "\n  "));
        }
        append(&path, &text, !vault.is_logseq)?;
        self.mirror(setup)?;
        Ok(Note {
            entry_id: format!("file:{name}"),
            date: Some(note.date),
            content: text,
            entry_type: note.entry_type.to_string(),
            tags: json!(all),
            metadata: json!({}),
            created_at: Some(clock::format_timestamp(note.created_at)),
        })
    }
}

/// One write at the end, so that nothing which an editor or a sync client has saved is replaced.
fn append(path: &Path, text: &str, as_paragraph: bool) -> Result<()> {
    let writing = || format!("cannot write {}", path.display());
    path.parent()
        .map(std::fs::create_dir_all)
        .transpose()
        .context(writing)?;
    let mut file = crate::text::open_with(
        std::fs::File::options()
            .read(true)
            .append(true)
            .create(true),
        path,
    )
    .context(writing)?;
    file.lock().context(writing)?;
    let mut present = Vec::new();
    file.read_to_end(&mut present).context(writing)?;
    let present = String::from_utf8(present)
        .ok()
        .filter(|present| !present.contains('\0'))
        .ok_or_else(|| {
            Error::failed(format!(
                "{} is not UTF-8 text, so nothing was added to it",
                path.display()
            ))
            .hint("save it as UTF-8")
        })?;
    let breaks = present
        .chars()
        .rev()
        .take_while(|letter| letter.is_whitespace())
        .filter(|letter| *letter == '\n')
        .count();
    let wanted = if present.trim().is_empty() {
        0
    } else {
        1 + usize::from(as_paragraph)
    };
    let added = format!("{}{text}\n", "\n".repeat(wanted.saturating_sub(breaks)));
    let added = if present.contains("\r\n") {
        added.replace('\n', "\r\n")
    } else {
        added
    };
    file.write_all(added.as_bytes())
        .and_then(|()| file.sync_all())
        .context(writing)
}
