//! Removes a note, a chat or a card from the journal for `forget`.

use std::path::Path;

use super::forgotten::Forgotten;
use super::withdrawal::{TAKEN_BACK, Withdrawal, withdraw};
use super::{Journal, JournalSource, daily_note, strings};
use crate::domain::markdown;
use crate::error::{Error, Result};
use crate::{limits, text};

/// A forgotten file with this much text is recognised under another name. A shorter text may well
/// be written twice.
const RECOGNISABLE_BYTES: usize = 24;

/// Each table that holds a note, with the column of its text. `CHAT_TABLES` is the same for a chat.
pub const NOTE_TABLES: &[(&str, &str)] = &[
    ("notes", "content"),
    ("pages", "content"),
    ("blocks", "text"),
    ("block_references", "written"),
    ("note_revisions", "content"),
    ("private_notes", "content"),
    ("private_revisions", "content"),
];
const CHAT_TABLES: &[(&str, &str)] = &[
    ("private_messages", "content"),
    ("private_chats", "concat_ws(char(10), title, summary)"),
    ("messages", "content"),
    ("chat_summaries", "summary"),
    ("chats", "concat_ws(char(10), title, summary)"),
];

impl Journal {
    /// Finds a note by the start of its id. It may be private, or its file long gone.
    pub fn note_to_forget(&self, start: &str) -> Result<JournalSource> {
        let ids = "SELECT entry_id AS id FROM notes UNION SELECT entry_id FROM note_revisions UNION SELECT entry_id FROM private_notes
                   UNION SELECT 'file:' || path FROM mirror_files UNION SELECT substr(source, 6) FROM card_sources WHERE source GLOB 'note:*'
                   UNION SELECT substr(source, 6) FROM note_sources WHERE source GLOB 'note:*'
                   UNION SELECT substr(source, 13) FROM card_sources WHERE source GLOB 'quoted:note:*'";
        self.whole_id(ids, start, "note").map(JournalSource::Note)
    }

    pub fn chat_to_forget(&self, start: &str) -> Result<JournalSource> {
        self.whole_id(
            "SELECT session_id AS id FROM private_and_other_chats",
            start,
            "chat",
        )
        .map(JournalSource::Chat)
    }

    pub fn card_to_forget(&self, start: &str) -> Result<JournalSource> {
        let ids = format!(
            "SELECT DISTINCT card_id AS id FROM private_and_other_card_revisions WHERE content <> '{TAKEN_BACK}'"
        );
        self.whole_id(&ids, start, "card").map(JournalSource::Card)
    }

    /// Removes a note or a chat for good, and calls `look` with its withdrawals. Unless `is_meant`,
    /// the transaction is then rolled back.
    ///
    /// A private file's text is not in the journal, so it is read from `notes_dir`.
    pub(super) fn remove<T>(
        &self,
        source: &JournalSource,
        notes_dir: Option<&Path>,
        is_meant: bool,
        look: impl FnOnce(&[Withdrawal]) -> Result<T>,
    ) -> Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.database,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let (id, key, tables) = match source {
            JournalSource::Chat(id) => (id, "session_id", CHAT_TABLES),
            JournalSource::Note(id) => (id, "entry_id", NOTE_TABLES),
            // A card's texts are erased later, with all else that was made from it.
            JournalSource::Card(id) => (id, "card_id", &[][..]),
            JournalSource::Days(..) => return Err(Error::own_fault()),
        };

        transaction.execute("UPDATE mirror SET is_writing = 1", [])?;
        let mut texts = Vec::new();
        for (table, text) in tables {
            texts.extend(strings(
                &transaction,
                &format!("DELETE FROM {table} WHERE {key} = ? RETURNING {text}"),
                [id],
            )?);
        }
        transaction.execute("UPDATE mirror SET is_writing = 0", [])?;
        if let JournalSource::Card(_) = source {
            let select = "SELECT content FROM private_and_other_card_revisions WHERE card_id = ? AND content <> ?";
            texts = strings(&transaction, select, (id, TAKEN_BACK))?;
        }
        if let Some((folder, name)) = notes_dir.zip(id.strip_prefix("file:")) {
            let path = folder.join(name);
            if let Ok(whole) = text::read_prose(&path, limits::NOTE_BYTES) {
                texts.push(
                    daily_note::DailyNote::parse(&markdown::split_comments(&whole).0, name).content,
                );
                texts.push(whole);
            }
            Forgotten::add_file(&transaction, name, &path, &texts.join("\n"))?;
        }

        // An earlier withdrawal that is still open holds the text too.
        transaction.execute(
            "UPDATE withdrawals SET is_forgotten = 1 WHERE source = ?",
            [source],
        )?;
        for table in ["unscreened", "taken_notes", "note_sources"] {
            transaction.execute(
                &format!("DELETE FROM {table} WHERE 'note:' || entry_id = ?"),
                [source],
            )?;
        }
        transaction.execute(
            "DELETE FROM mirror_files WHERE 'note:file:' || path = ?",
            [source],
        )?;
        transaction.execute(
            "DELETE FROM outbox WHERE 'note:' || (payload ->> 'entry_id') = ?",
            [source],
        )?;

        Forgotten::add(&transaction, &source.to_string())?;
        if let Some(content) = texts.first()
            && id.starts_with("file:")
            && content.len() >= RECOGNISABLE_BYTES
        {
            Forgotten::add(&transaction, content)?;
        }

        withdraw(&transaction, source, &texts.join("\n"), true)?;
        let mut own = self.withdrawals()?;
        own.retain(|withdrawal| withdrawal.source == source.to_string());
        let seen = look(&own)?;
        if is_meant {
            transaction.commit()?;
        }
        Ok(seen)
    }
}
