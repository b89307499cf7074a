//! Writes each card to `cards_dir` as Markdown, with links to its notes.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::vault::Vault;
use super::{Audience, Journal, strings};
use crate::domain::Object;
use crate::error::Result;
use crate::sql::{self, Durability};
use crate::{limits, text};

/// Whether front matter is that of a card's file, wherever the file has been moved.
pub fn is_card(metadata: &Object) -> bool {
    ["card_id", "tool_name", "card_type"]
        .iter()
        .all(|key| metadata.contains_key(*key))
}

impl Journal {
    /// Writes the cards whose present text is not in `cards_dir` yet, and returns the files
    /// written.
    pub fn export_cards(&self, cards_dir: &Path, notes_dir: Option<&Path>) -> Result<Vec<PathBuf>> {
        let unwritten = "SELECT card_id FROM cards WHERE NOT EXISTS (
            SELECT 1 FROM card_files WHERE card_id = cards.card_id AND instr(path, ?) = 1
            AND revision = (SELECT max(revision) FROM card_revisions WHERE card_id = cards.card_id))";
        let vault = notes_dir.map(Vault::around);
        let within_vault = match (notes_dir, &vault) {
            (Some(notes), Some(vault)) => notes.strip_prefix(&vault.root).ok(),
            _ => None,
        };

        let mut written = Vec::new();
        for card_id in strings(
            &self.database,
            unwritten,
            [cards_dir.join("").to_string_lossy()],
        )? {
            // The file is written under the write lock, so that of two processes the later one
            // writes the later text.
            written.extend(sql::write(&self.database, Durability::Normal, |_| {
                self.export(&card_id, cards_dir, within_vault.unwrap_or(Path::new("")))
            })?);
        }
        Ok(written)
    }

    /// Writes one card's file. `within_vault` is the path from the vault's root to `notes_dir`.
    fn export(
        &self,
        card_id: &str,
        cards_dir: &Path,
        within_vault: &Path,
    ) -> Result<Option<PathBuf>> {
        let Some(content) = self.card_content(card_id, Audience::Remote)? else {
            return Ok(None);
        };
        let [tool_name, card_type, ref subject @ .., date] =
            card_id.split(':').collect::<Vec<_>>()[..]
        else {
            return Ok(None);
        };
        let subject = subject.join(":");

        let notes =
            "SELECT DISTINCT substr(entry_id, 6) FROM card_days JOIN notes ON date BETWEEN first AND last
                     WHERE card_id = ? AND entry_id GLOB 'file:*' ORDER BY date, entry_id";
        let link = |name: String| {
            format!(
                "[[{}]]",
                within_vault.join(name).with_extension("").display()
            )
        };
        let links: Vec<String> = strings(&self.database, notes, [card_id])?
            .into_iter()
            .map(link)
            .collect();

        let mut fields = String::new();
        for (key, value) in [
            ("card_id", card_id),
            ("tool_name", tool_name),
            ("card_type", card_type),
        ] {
            fields += &format!("{key}: {}\n", Value::from(value));
        }
        let mut name = format!("{date} {card_type} by {tool_name}");
        if !subject.is_empty() {
            fields += &format!("subject: {}\n", Value::from(subject.as_str()));
            name += &format!(" on {subject}");
        }
        let mut page = format!("---\n{fields}date: {date}\n---\n\n{}\n", content.trim_end());
        if !links.is_empty() {
            page += &format!("\nMade from {}\n", links.join(", "));
        }

        let is_plain =
            |letter: char| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_' | '.');
        let name: String = name
            .chars()
            .take(80)
            .map(|letter| if is_plain(letter) { letter } else { '-' })
            .collect();

        // A file that was edited, or that is not this card's, stays. The card goes beside it.
        let mut path = cards_dir.join(format!("{name}.md"));
        let mut copy = 1;
        while !self.may_replace(&path, card_id, &page)? {
            copy += 1;
            path = cards_dir.join(format!("{name} {copy}.md"));
        }
        text::write_atomically(&path, &page)?;
        let note = "REPLACE INTO card_files SELECT ?1, ?2, max(revision), ?3, 0 FROM card_revisions WHERE card_id = ?2";
        self.database
            .execute(note, (path.to_string_lossy(), card_id, text::digest(&page)))?;
        Ok(Some(path))
    }

    /// Whether `path` is free, already holds `page`, or is an unedited earlier export of this card.
    fn may_replace(&self, path: &Path, card_id: &str, page: &str) -> Result<bool> {
        if path.symlink_metadata().is_err() {
            return Ok(true);
        }
        let Ok(present) = text::read(path, limits::SQL_VALUE_BYTES) else {
            return Ok(false);
        };
        let mut ours = self
            .database
            .prepare("SELECT 1 FROM card_files WHERE path = ? AND card_id = ? AND digest = ?")?;
        Ok(present == page
            || ours.exists((path.to_string_lossy(), card_id, text::digest(&present)))?)
    }
}
