//! Records withdrawals: when a note or a chat leaves the journal, what was made from it must
//! follow.
//!
//! A withdrawal is written in the transaction that removes its source, and stays until the graph has followed too.

use std::collections::BTreeSet;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::phrases::Phrases;
use super::provenance::BEGUN_BY_TOOLS;
use super::{Journal, JournalSource, daily_note, strings, text_of};
use crate::error::Result;

/// What stands among the revisions for a text that was taken back, so that the numbers stay.
pub const TAKEN_BACK: &str = "(This text was taken back.)";

pub struct Withdrawal {
    id: i64,
    pub source: String,
    text: String,
    pub effect: WithdrawalEffect,
}

/// What becomes of all that was made from a withdrawn source.
#[derive(Clone, Copy, PartialEq)]
pub enum WithdrawalEffect {
    /// What was made is kept from models and remote clients.
    Withhold,
    /// What was made is withheld, and the runs that read the source are stopped.
    WithholdAndStop,
    Erase,
}

/// The ids and phrases by which to find what was made from some withdrawn sources.
pub struct WithdrawnContent {
    pub sources: BTreeSet<String>,
    /// The names under which runs read those files before they moved.
    pub former_names: Vec<String>,
    pub phrases: Phrases,
}

impl WithdrawnContent {
    pub fn only_source(&self) -> Option<&String> {
        if self.sources.len() == 1 {
            self.sources.first()
        } else {
            None
        }
    }
}

/// Records a withdrawal of `text`. The note's title goes with it, as that may be quoted too.
pub fn withdraw(
    connection: &Connection,
    source: &JournalSource,
    text: &str,
    is_forgotten: bool,
) -> Result<()> {
    let title = if let JournalSource::Note(id) = source {
        daily_note::title(id, &Value::Null)
    } else {
        None
    };
    let insert = "INSERT INTO withdrawals (source, text, is_forgotten) VALUES (?, ?, ?)";
    let text = format!("{}\n{text}", title.unwrap_or_default());
    connection.execute(insert, (source, text, is_forgotten))?;
    Ok(())
}

/// Moves the earlier texts of a note that are `content` out of the reach of SQL.
pub fn take_revision_back(connection: &Connection, id: &str, content: &str) -> Result<()> {
    let keep = "INSERT OR IGNORE INTO private_revisions SELECT * FROM note_revisions WHERE entry_id = ? AND content = ?";
    connection.execute(keep, (id, content))?;
    let blank = "UPDATE note_revisions SET content = ? WHERE entry_id = ? AND content = ?";
    connection.execute(blank, (TAKEN_BACK, id, content))?;
    Ok(())
}

impl Journal {
    pub fn withdrawals(&self) -> Result<Vec<Withdrawal>> {
        let mut select = self
            .database
            .prepare_cached("SELECT id, source, text, is_forgotten, is_moved FROM withdrawals")?;
        let read = |row: &rusqlite::Row| {
            Ok(Withdrawal {
                id: row.get(0)?,
                source: row.get(1)?,
                text: row.get(2)?,
                effect: if row.get(3)? {
                    WithdrawalEffect::Erase
                } else if row.get(4)? {
                    WithdrawalEffect::Withhold
                } else {
                    WithdrawalEffect::WithholdAndStop
                },
            })
        };
        Ok(select.query_map([], read)?.collect::<Result<_, _>>()?)
    }

    /// Collects what identifies the withdrawn texts. A phrase that the rest of the journal has too
    /// identifies nothing.
    pub fn withdrawn_content(&self, withdrawals: &[Withdrawal]) -> Result<WithdrawnContent> {
        let sources: BTreeSet<String> = withdrawals
            .iter()
            .map(|withdrawal| withdrawal.source.clone())
            .collect();
        // What a tool wrote may be a copy, so it does not show that a phrase is common.
        let mut select = self.database.prepare(&format!(
            "WITH gone (source) AS (SELECT value FROM json_each(?))
             SELECT entry_id || char(10) || content FROM notes
             WHERE 'note:' || entry_id IN gone OR entry_id NOT IN (SELECT entry_id FROM note_sources)
             UNION ALL SELECT entry_id || char(10) || content FROM note_revisions
             WHERE revision = 1 AND entry_id IN (SELECT entry_id FROM note_sources EXCEPT {BEGUN_BY_TOOLS})
               AND entry_id IN (SELECT entry_id FROM notes)
             UNION ALL SELECT entry_id || char(10) || content FROM pages
             UNION ALL SELECT content FROM messages UNION ALL SELECT title FROM chats UNION ALL SELECT template FROM mirror
             UNION ALL SELECT content FROM private_and_other_card_revisions
             WHERE 'card:' || card_id NOT IN gone AND EXISTS (SELECT 1 FROM gone WHERE source GLOB 'card:*')",
        ))?;
        let others = select
            .query_map([json!(sources)], |row| text_of(row, 0))?
            .map(|text| Ok(text?));
        let ids = sources
            .iter()
            .filter_map(|source| source.strip_prefix("note:"));
        let texts = withdrawals
            .iter()
            .map(|withdrawal| withdrawal.text.as_str());
        let phrases = Phrases::of(texts, ids)?.not_in(others)?;

        let former =
            "SELECT former FROM former_names WHERE source IN (SELECT value FROM json_each(?))";
        Ok(WithdrawnContent {
            former_names: strings(&self.database, former, [json!(sources)])?,
            sources,
            phrases,
        })
    }

    /// Those of the sources that are notes, and that SQL can no longer read at all.
    pub fn absent_notes(&self, sources: &[String]) -> Result<Vec<String>> {
        let select = "SELECT value FROM json_each(?) WHERE value GLOB 'note:*'
                      AND substr(value, 6) NOT IN (SELECT entry_id FROM notes UNION ALL SELECT entry_id FROM pages)";
        strings(&self.database, select, [json!(sources)])
    }

    /// Deletes withdrawals. `finish` runs once their texts are gone. If it fails, their empty rows
    /// stay, so that it is tried again.
    pub fn close_withdrawals(
        &self,
        withdrawals: &[Withdrawal],
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        const THESE: &str = "id IN (SELECT value FROM json_each(?))";
        let ids: Value = withdrawals.iter().map(|withdrawal| withdrawal.id).collect();
        self.database.execute(
            &format!("UPDATE withdrawals SET source = '', text = '' WHERE {THESE}"),
            [&ids],
        )?;
        finish()?;
        self.database
            .execute(&format!("DELETE FROM withdrawals WHERE {THESE}"), [&ids])?;
        Ok(())
    }
}

/// When the text that is being screened was written. Text that is written and screened in one
/// transaction was never seen, so it needs no withdrawal.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteTime {
    Now,
    Earlier,
}
