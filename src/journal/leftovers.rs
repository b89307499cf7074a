//! Finds what `forget` cannot erase, or must not, so that it can tell the user.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::daily_note::DailyNote;
use super::derived::Derived;
use super::withdrawal::WithdrawnContent;
use super::{Journal, strings};
use crate::domain::plain_text;
use crate::error::Result;
use crate::workspace::Workspace;
use crate::workspace::test_case;
use crate::{limits, text};

#[derive(Serialize)]
pub struct Leftovers {
    /// The cards and notes that were made from the forgotten text, but hold more than that. They
    /// become private.
    pub private_cards: BTreeSet<String>,
    pub private_notes: BTreeSet<String>,
    /// The card files, recorded tests and other files of the vault that quote the forgotten text.
    pub files: BTreeSet<PathBuf>,
    pub backups: BTreeSet<PathBuf>,
}

impl Journal {
    /// Records where a backup was written, so that `forget` can name it.
    pub fn note_backup(&self, folder: &Path) -> Result<()> {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        self.database.execute(
            "INSERT OR IGNORE INTO backups VALUES (?)",
            [folder.to_string_lossy()],
        )?;
        Ok(())
    }

    /// `all` is whatever was made from the forgotten text, and `erased` is the part of that which
    /// is erased.
    pub(super) fn leftovers(
        &self,
        workspace: &Workspace,
        withdrawn: &WithdrawnContent,
        all: &Derived,
        erased: &Derived,
    ) -> Result<Leftovers> {
        let card_ids: BTreeSet<&String> = all.cards.iter().map(|(id, _)| id).collect();
        let is_their_file = |text: &str| {
            let note = DailyNote::parse(text, "");
            let card_id = note.metadata.get("card_id").map(plain_text);
            card_id.is_some_and(|id| card_ids.contains(&id))
        };
        let holds_it = |text: &str| {
            withdrawn.phrases.are_in(text) || (!card_ids.is_empty() && is_their_file(text))
        };
        let mut files: Vec<PathBuf> = self
            .files_of(&all.cards)?
            .into_iter()
            .map(PathBuf::from)
            .collect();
        for folder in [workspace.notes_dir(), workspace.cards_dir()]
            .into_iter()
            .flatten()
        {
            files.extend(files_in(&folder, holds_it));
        }
        if let Some(notes_dir) = workspace.notes_dir() {
            let own: Vec<PathBuf> = withdrawn
                .sources
                .iter()
                .filter_map(|source| source.strip_prefix("note:file:"))
                .map(|name| notes_dir.join(name))
                .collect();
            files.retain(|file| !own.contains(file));
        }

        // A short note has no phrase to look for, but a recorded test has its id.
        let ids: Vec<&str> = withdrawn
            .sources
            .iter()
            .filter_map(|source| Some(source.split_once(':')?.1))
            .collect();
        files.extend(files_in(&workspace.root.join(test_case::FOLDER), |text| {
            withdrawn.phrases.are_in(text) || ids.iter().any(|id| text.contains(id))
        }));

        let mut backups: Vec<PathBuf> = strings(&self.database, "SELECT folder FROM backups", [])?
            .into_iter()
            .map(PathBuf::from)
            .collect();
        if let Ok(entries) = workspace.state_dir.join("backups").read_dir() {
            backups.extend(entries.flatten().map(|entry| entry.path()));
        }

        Ok(Leftovers {
            private_cards: all
                .cards
                .difference(&erased.cards)
                .map(|(id, _)| id.clone())
                .collect(),
            private_notes: all.notes.difference(&erased.notes).cloned().collect(),
            files: present(files),
            backups: present(backups),
        })
    }
}

/// The canonical paths of those that exist.
fn present(paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    paths
        .into_iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// The Markdown and YAML files below a folder, and editors' copies of them, whose text `is_wanted`.
fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
    {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if [".md", ".markdown", ".yaml", ".yml"]
            .iter()
            .any(|extension| name.contains(extension))
            && text::read_prose(entry.path(), limits::NOTE_BYTES).is_ok_and(|text| is_wanted(&text))
        {
            found.push(entry.into_path());
        }
    }
    found
}
