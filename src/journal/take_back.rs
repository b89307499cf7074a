//! Takes cards and notes back: moves them out of the reach of SQL, or erases them.

use rusqlite::Connection;
use serde_json::json;

use super::derived::Derived;
use super::provenance::as_quoted;
use super::removal::NOTE_TABLES;
use super::withdrawal::{TAKEN_BACK, WithdrawnContent};
use super::{Journal, screen, search};
use crate::domain::RunId;
use crate::error::Result;
use crate::sql::{self, Durability};

pub const ADD_CARD_SOURCE: &str = "INSERT OR IGNORE INTO card_sources VALUES (?, ?, ?)";
const ADD_NOTE_SOURCE: &str = "INSERT OR IGNORE INTO note_sources VALUES (?, ?)";

impl Journal {
    /// Erases the cards that these trees wrote while they were withheld, and returns whether there
    /// were any.
    pub(super) fn erase_cards_of(&self, trees: &[RunId]) -> Result<bool> {
        let writers: Vec<String> = trees.iter().map(|cid| format!("run:{cid}")).collect();
        let cards = self.made_of(&writers)?.cards;
        sql::write(&self.database, Durability::Full, |connection| {
            cards
                .iter()
                .try_for_each(|card| take_card_back(connection, card, true))
        })?;
        Ok(!cards.is_empty())
    }

    /// Withholds `all` from SQL and remote clients, or erases it. No index keeps a word of what was
    /// removed.
    pub(super) fn take_back(
        &self,
        all: &Derived,
        quoting: &Derived,
        withdrawn: &WithdrawnContent,
        erases: bool,
    ) -> Result<()> {
        sql::write(&self.database, Durability::Full, |connection| {
            for card in &all.cards {
                take_card_back(connection, card, erases)?;
            }
            for id in &all.notes {
                take_note_back(connection, id, erases)?;
            }

            // A later `forget` finds them by this record, when the text is no longer here to be
            // compared.
            if !erases && let Some(source) = withdrawn.only_source() {
                for (id, revision) in &quoting.cards {
                    connection.execute(ADD_CARD_SOURCE, (id, revision, as_quoted(source)))?;
                }
                for id in &quoting.notes {
                    connection.execute(ADD_NOTE_SOURCE, (id, as_quoted(source)))?;
                }
            }

            screen::merge_indexes(connection, &["notes_search"])?;
            if withdrawn
                .sources
                .iter()
                .any(|source| source.starts_with("chat:"))
            {
                screen::merge_indexes(connection, screen::CHAT_INDEXES)?;
            }

            if !erases {
                return Ok(());
            }

            let mut erased = withdrawn.sources.clone();
            erased.extend(all.notes.iter().map(|id| format!("note:{id}")));
            for table in ["sentences", "former_names"] {
                let delete =
                    format!("DELETE FROM {table} WHERE source IN (SELECT value FROM json_each(?))");
                connection.execute(&delete, [json!(erased)])?;
            }
            // The cards and notes that remain are private for good, and must not keep a forgotten
            // file's name.
            for table in ["card_sources", "note_sources"] {
                let delete = format!(
                    "DELETE FROM {table} WHERE source IN (SELECT value FROM json_each(?1) UNION SELECT 'quoted:' || value FROM json_each(?1))"
                );
                connection.execute(&delete, [json!(withdrawn.sources)])?;
            }
            // A forgotten card must not count as stale, or the next night would make it again.
            let days = "DELETE FROM card_days WHERE 'card:' || card_id IN (SELECT value FROM json_each(?))";
            connection.execute(days, [json!(withdrawn.sources)])?;
            search::erase(connection, &erased)
        })
    }
}

/// Moves a note out of the reach of SQL and remote clients, or erases it.
pub fn take_note_back(connection: &Connection, id: &str, erases: bool) -> Result<()> {
    if !erases {
        connection.execute("INSERT OR IGNORE INTO taken_notes VALUES (?)", [id])?;
        screen::hide(connection, id)?;
        return Ok(());
    }
    let tables = NOTE_TABLES.iter().map(|(table, _)| *table);
    for table in tables.chain(["taken_notes", "note_sources", "unscreened"]) {
        connection.execute(&format!("DELETE FROM {table} WHERE entry_id = ?"), [id])?;
    }
    Ok(())
}

/// Moves one text of a card out of the reach of SQL and remote clients, or erases it.
pub fn take_card_back(connection: &Connection, card: &(String, u32), erases: bool) -> Result<()> {
    const ONE: &str = "card_id = ?1 AND revision = ?2";
    const IS_LATEST: &str =
        "card_id = ?1 AND ?2 = (SELECT max(revision) FROM card_revisions WHERE card_id = ?1)";
    let mut statements = vec![
        format!(
            "INSERT OR IGNORE INTO private_card_revisions SELECT card_id, revision, content, NULL FROM card_revisions WHERE {ONE}"
        ),
        format!(
            "DELETE FROM private_cards WHERE {IS_LATEST} AND card_id IN (SELECT card_id FROM cards)"
        ),
        format!("INSERT INTO private_cards SELECT * FROM cards WHERE {IS_LATEST}"),
        format!("DELETE FROM cards WHERE {IS_LATEST}"),
        format!("UPDATE card_days SET version = '' WHERE {IS_LATEST}"),
        format!("UPDATE card_revisions SET content = '{TAKEN_BACK}' WHERE {ONE}"),
        format!("UPDATE card_files SET is_withheld = 1 WHERE {ONE}"),
    ];
    if erases {
        statements.extend([
                format!("DELETE FROM private_cards WHERE card_id = ?1 AND content IN (SELECT content FROM private_card_revisions WHERE {ONE})"),
                format!("DELETE FROM private_card_revisions WHERE {ONE}"),
                format!("DELETE FROM card_sources WHERE {ONE}"),
            ]);
    }
    for statement in &statements {
        connection
            .prepare_cached(statement)?
            .execute((&card.0, card.1))?;
    }
    hide_subject(connection, &card.0)
}

/// Removes a card from `card_revisions` once SQL can read none of its texts, if it has a subject.
/// The subject is part of the id, and may be private too.
fn hide_subject(connection: &Connection, card_id: &str) -> Result<()> {
    let shared = "SELECT 1 FROM card_revisions WHERE card_id = ? AND content <> ?";
    if !has_subject(card_id) || connection.prepare(shared)?.exists((card_id, TAKEN_BACK))? {
        return Ok(());
    }
    const IS_ERASED: &str =
        "card_id = ?1 AND ?1 NOT IN (SELECT card_id FROM private_card_revisions)";
    for statement in [
        "UPDATE private_card_revisions AS private SET created_at = shared.created_at FROM card_revisions AS shared
         WHERE private.card_id = ?1 AND shared.card_id = ?1 AND shared.revision = private.revision",
        "DELETE FROM card_revisions WHERE card_id = ?1",
        "DELETE FROM outbox WHERE payload ->> 'card_id' = ?1",
        &format!("DELETE FROM card_days WHERE {IS_ERASED}"),
        &format!("UPDATE card_files SET card_id = '' WHERE {IS_ERASED}"),
    ] {
        connection.execute(statement, [card_id])?;
    }
    Ok(())
}

/// Undoes `hide_subject` for a card that has been written again, so that its revision numbers
/// continue.
pub fn show_subject(connection: &Connection, card_id: &str) -> Result<()> {
    const HIDDEN: &str = "private_card_revisions WHERE card_id = ?1 AND created_at IS NOT NULL";
    if !has_subject(card_id)
        || !connection
            .prepare(&format!("SELECT 1 FROM {HIDDEN}"))?
            .exists([card_id])?
    {
        return Ok(());
    }
    for statement in [
        // The numbers move in two steps, as no two rows may share one meanwhile.
        &format!(
            "UPDATE card_revisions SET revision = -revision - (SELECT max(revision) FROM {HIDDEN}) WHERE card_id = ?1"
        ),
        "UPDATE card_revisions SET revision = -revision WHERE card_id = ?1",
        &format!(
            "INSERT INTO card_revisions (card_id, revision, content, created_at)
             SELECT card_id, revision, '{TAKEN_BACK}', created_at FROM {HIDDEN}"
        ),
        "UPDATE private_card_revisions SET created_at = NULL WHERE card_id = ?1",
    ] {
        connection.execute(statement, [card_id])?;
    }
    Ok(())
}

pub fn has_subject(card_id: &str) -> bool {
    card_id.matches(':').count() > 2
}
