//! Adds a note to the end of its day's file, for `notes_append`.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::path::Path;

use serde_json::json;

use super::daily_note::DailyNote;
use super::forgotten::Forgotten;
use super::notes::Note;
use super::{Journal, NewNote, Setup, folder, strings};
use crate::domain::{markdown, tags};
use crate::error::{Context, Error, Result};
use crate::{clock, limits};

impl Journal {
    /// Returns the added note, under the id of the file, and any warning for its writer. A note
    /// that would change what is private in the file, or be less private there, is stored in the
    /// journal instead.
    pub fn append_note(
        &self,
        note: &NewNote,
        setup: &Setup,
        event_depth: u32,
    ) -> Result<(Note, Option<String>)> {
        let (Some(notes_dir), Some(vault)) = (&setup.notes_dir, &setup.vault) else {
            return Err(
                Error::usage("`notes_append` needs a `notes_dir`").hint("set it in tools.yaml")
            );
        };
        let store_in_journal = |why: &str| {
            let stored = self.add_note(note, &setup.privacy, event_depth)?;
            let warning = format!("{why}, so it is in the journal and not in the day's file");
            Ok((stored, Some(warning)))
        };
        if !setup
            .privacy
            .rules_for_note(&note.content, &note.tags, &note.metadata)
            .is_empty()
        {
            return store_in_journal("the note is private");
        }

        self.mirror(setup)?;
        let mut path = vault.file_for(note.date, &folder::list(notes_dir)?.files)?;
        let stays_within = |name: &Path| name.components().all(|part| part.as_os_str() != "..");
        if !path.strip_prefix(notes_dir).is_ok_and(stays_within) {
            path = notes_dir.join(format!("{}.md", note.date));
        }
        let name = path
            .strip_prefix(notes_dir)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned();
        if Forgotten::load(&self.database)?.has_file(&name, &path) {
            return Err(Error::usage(format!("{name} was forgotten, so a note in it would never be read"))
                .hint("give another --date, or set `notes_append: false` to store the note in the journal"));
        }

        let written: HashSet<String> = tags::collect([], &note.content).into_iter().collect();
        let all = tags::collect(note.tags.iter().map(String::as_str), &note.content);
        let mut text = note.content.clone();
        for tag in all.iter().filter(|tag| !written.contains(*tag)) {
            if tag.contains(' ') {
                text += &format!(" #[[{tag}]]");
            } else {
                text += &format!(" #{tag}");
            }
        }
        if vault.is_logseq && !text.starts_with("- ") {
            text = format!("- {}", text.replace('\n', "\n  "));
        }

        let present = crate::text::read_prose(&path, limits::NOTE_BYTES).unwrap_or_default();
        if !keeps_comments(&present, &text) {
            return store_in_journal(
                "a comment or a block of code is not closed, in the note or at the end of its day",
            );
        }
        let joined = format!("{present}\n{text}");
        if !DailyNote::parse(joined.trim_start(), "")
            .content
            .contains(text.trim())
        {
            return store_in_journal("the day's file would take the note for its properties");
        }

        append(&path, &text, !vault.is_logseq)?;
        self.mirror(setup)?;
        let kept_back =
            "SELECT reason FROM mirror_files WHERE path = ? AND (is_private OR is_fault)";
        let warning = strings(&self.database, kept_back, [&name])?
            .pop()
            .map(|reason| format!("no tool reads {name}: {reason}"));
        let added = Note {
            entry_id: format!("file:{name}"),
            date: Some(note.date),
            content: text,
            entry_type: note.entry_type.to_string(),
            tags: json!(all),
            metadata: json!({}),
            created_at: Some(clock::format_timestamp(note.created_at)),
        };
        Ok((added, warning))
    }
}

/// Whether the two texts have the same comments together as apart, and leave none open for what is written next.
fn keeps_comments(present: &str, added: &str) -> bool {
    let together = format!("{present}\n\n{added}\n\nmore");
    let apart = [
        markdown::split_comments(present).1,
        markdown::split_comments(added).1,
    ]
    .concat();
    markdown::split_comments(&together).1 == apart
}

/// Appends in one write, so that nothing which an editor or a sync client has saved is replaced.
fn append(path: &Path, text: &str, as_paragraph: bool) -> Result<()> {
    let writing = || format!("cannot write {}", path.display());
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).context(writing)?;
    }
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
    let present = match String::from_utf8(present) {
        Ok(present) if !present.contains('\0') => present,
        _ => {
            let message = format!(
                "{} is not UTF-8 text, so nothing was added to it",
                path.display()
            );
            return Err(Error::failed(message).hint("save it as UTF-8"));
        }
    };

    let breaks = present
        .chars()
        .rev()
        .take_while(|letter| letter.is_whitespace())
        .filter(|letter| *letter == '\n')
        .count();
    let wanted: usize = if present.trim().is_empty() {
        0
    } else if as_paragraph {
        2
    } else {
        1
    };
    let mut added = format!("{}{text}\n", "\n".repeat(wanted.saturating_sub(breaks)));
    if present.contains("\r\n") {
        added = added.replace('\n', "\r\n");
    }

    file.write_all(added.as_bytes()).context(writing)?;
    file.sync_all().context(writing)
}
