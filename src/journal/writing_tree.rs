//! Records what the cards and notes that a tree writes were made from.

use std::collections::BTreeSet;

use rusqlite::Connection;
use serde_json::json;

use super::provenance::as_quoted;
use super::take_back::{ADD_CARD_SOURCE, take_card_back, take_note_back};
use super::{JournalSource, strings};
use crate::domain::RunId;
use crate::error::Result;

/// The tree of runs whose SQL is writing to the journal.
#[derive(Default)]
pub struct WritingTree {
    pub cid: Option<RunId>,
    /// The sources that the tree has read so far, and those that it is known to quote.
    pub sources: Vec<String>,
    pub is_withheld: bool,
}

impl WritingTree {
    /// The source that stands for this tree, such as `run:ID`.
    fn mark(&self, kind: &str) -> String {
        self.cid
            .map(|cid| format!("{kind}:{cid}"))
            .unwrap_or_default()
    }

    fn quotations(&self) -> impl Iterator<Item = &String> {
        self.sources
            .iter()
            .filter(|source| source.starts_with(&as_quoted("")))
    }

    /// Takes a new card back at once if this tree is withheld, so that the card is private from the
    /// start.
    pub fn wrote_card(&self, connection: &Connection, card_id: &str) -> Result<()> {
        if !self.is_withheld {
            return Ok(());
        }
        let latest = "SELECT max(revision) FROM card_revisions WHERE card_id = ?";
        let revision: u32 = connection.query_row(latest, [card_id], |row| row.get(0))?;
        for source in self.quotations().chain([&self.mark("run")]) {
            connection.execute(ADD_CARD_SOURCE, (card_id, revision, source))?;
        }
        take_card_back(connection, &(card_id.to_owned(), revision), false)
    }

    /// Records the sources of each note that got a revision after the row `mark` of
    /// `note_revisions`.
    pub fn wrote_notes(
        &self,
        connection: &Connection,
        mark: i64,
        read: &BTreeSet<JournalSource>,
    ) -> Result<()> {
        let written = strings(
            connection,
            "SELECT DISTINCT entry_id FROM note_revisions WHERE rowid > ?",
            [mark],
        )?;
        if written.is_empty() || self.cid.is_none() {
            return Ok(());
        }

        let first = self.mark("first");
        let begin = "INSERT OR IGNORE INTO note_sources SELECT entry_id, ? FROM note_revisions WHERE rowid > ? AND revision = 1";
        connection.execute(begin, (&first, mark))?;

        // Notes that one tree adds one after another are not made from each other.
        let own = strings(
            connection,
            "SELECT entry_id FROM note_sources WHERE source = ?",
            [&first],
        )?;
        let own: BTreeSet<JournalSource> = own.into_iter().map(JournalSource::Note).collect();
        let mut sources = vec![self.mark("run")];
        sources.extend(self.quotations().cloned());
        sources.extend(
            read.difference(&own)
                .filter(|source| !matches!(source, JournalSource::Days(..)))
                .map(JournalSource::to_string),
        );

        let add = "INSERT OR IGNORE INTO note_sources SELECT ?1, value FROM json_each(?2) WHERE value <> 'note:' || ?1";
        for id in written {
            connection
                .prepare_cached(add)?
                .execute((&id, json!(sources)))?;
            if self.is_withheld {
                take_note_back(connection, &id, false)?;
            }
        }
        Ok(())
    }
}
