//! When a note or a chat leaves the journal, the cards that were made from it follow.
//!
//! A withdrawal is written in the transaction that removes its source, and stays until the graph has followed too.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::phrases::Phrases;
use super::privacy::Forgotten;
use super::reach::as_quoted;
use super::{Journal, Source, daily_note, search, strings, text_of};
use crate::domain::{RunId, markdown};
use crate::error::{Error, Result};
use crate::sql::{self, Durability};
use crate::{limits, text};

/// What stands in `card_revisions` for a text that was taken back, so that the numbers stay.
const TAKEN_BACK: &str = "(This text was taken back.)";

const ADD_SOURCE: &str = "INSERT OR IGNORE INTO card_sources VALUES (?, ?, ?)";

/// A forgotten file with this much text is known again under another name. Less may well be written twice.
const RECOGNISABLE_BYTES: usize = 24;

/// Where a note or a chat is kept, and its text there.
const NOTE_TABLES: &[(&str, &str)] = &[
    ("notes", "content"),
    ("pages", "content"),
    ("note_revisions", "content"),
    ("private_notes", "content"),
    ("private_revisions", "content"),
];
const CHAT_TABLES: &[(&str, &str)] = &[
    ("messages", "content"),
    ("chat_summaries", "summary"),
    ("chats", "concat_ws(char(10), title, summary)"),
];

pub struct Withdrawal {
    id: i64,
    pub source: String,
    text: String,
    /// It is to be erased, and not only kept from being sent.
    pub is_forgotten: bool,
}

/// How to know what was made from something.
pub struct Traces {
    pub sources: BTreeSet<String>,
    pub phrases: Phrases,
}

impl Traces {
    pub fn only_source(&self) -> Option<&String> {
        self.sources.first().filter(|_| self.sources.len() == 1)
    }
}

/// Ids and revisions.
pub type CardTexts = BTreeSet<(String, u32)>;

pub fn withdraw(
    connection: &Connection,
    source: &Source,
    text: &str,
    is_forgotten: bool,
) -> Result<()> {
    let title = if let Source::Note(id) = source {
        daily_note::title(id, &Value::Null)
    } else {
        None
    };
    let insert = "INSERT INTO withdrawals (source, text, is_forgotten) VALUES (?, ?, ?)";
    connection.execute(
        insert,
        (
            source,
            format!("{}\n{text}", title.unwrap_or_default()),
            is_forgotten,
        ),
    )?;
    Ok(())
}

/// Moves one text of a card out of the reach of SQL and remote clients, or erases it.
fn take_card_back(connection: &Connection, card: &(String, u32), erases: bool) -> Result<()> {
    const ONE: &str = "card_id = ?1 AND revision = ?2";
    const IS_LATEST: &str =
        "card_id = ?1 AND ?2 = (SELECT max(revision) FROM card_revisions WHERE card_id = ?1)";
    let mut statements = vec![
        format!(
            "INSERT OR IGNORE INTO private_card_revisions SELECT card_id, revision, content FROM card_revisions WHERE {ONE}"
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
    Ok(())
}

/// How `card_sources` names the tree that wrote a card while it was withheld.
fn as_writer(cid: RunId) -> String {
    format!("run:{cid}")
}

/// Makes a card private from the start. `quoted` is what its tree is known to quote.
pub fn hold_card_back(
    connection: &Connection,
    card_id: &str,
    writer: RunId,
    quoted: &[String],
) -> Result<()> {
    let latest = "SELECT max(revision) FROM card_revisions WHERE card_id = ?";
    let revision: u32 = connection.query_row(latest, [card_id], |row| row.get(0))?;
    for source in quoted.iter().chain([&as_writer(writer)]) {
        connection.execute(ADD_SOURCE, (card_id, revision, source))?;
    }
    take_card_back(connection, &(card_id.to_owned(), revision), false)
}

impl Journal {
    /// Erases the cards that these trees wrote while they were withheld. Gives whether there were any.
    pub fn erase_cards_of(&self, trees: &[RunId]) -> Result<bool> {
        let cards = self.cards_from(trees.iter().copied().map(as_writer).collect())?;
        sql::write(&self.database, Durability::Full, |connection| {
            cards
                .iter()
                .try_for_each(|card| take_card_back(connection, card, true))
        })?;
        Ok(!cards.is_empty())
    }

    pub fn withdrawals(&self) -> Result<Vec<Withdrawal>> {
        let mut select = self
            .database
            .prepare_cached("SELECT id, source, text, is_forgotten FROM withdrawals")?;
        let read = |row: &rusqlite::Row| {
            Ok(Withdrawal {
                id: row.get(0)?,
                source: row.get(1)?,
                text: row.get(2)?,
                is_forgotten: row.get(3)?,
            })
        };
        Ok(select.query_map([], read)?.collect::<Result<_, _>>()?)
    }

    /// A note by the start of its id. It may be private, or its file long gone.
    pub fn note_to_forget(&self, start: &str) -> Result<Source> {
        let ids = "SELECT entry_id AS id FROM notes UNION SELECT entry_id FROM note_revisions UNION SELECT entry_id FROM private_notes
                   UNION SELECT 'file:' || path FROM mirror_files UNION SELECT substr(source, 6) FROM card_sources WHERE source GLOB 'note:*'
                   UNION SELECT substr(source, 13) FROM card_sources WHERE source GLOB 'quoted:note:*'";
        self.whole_id(ids, start, "note").map(Source::Note)
    }

    pub fn chat_to_forget(&self, start: &str) -> Result<Source> {
        self.whole_id("SELECT session_id AS id FROM chats", start, "chat")
            .map(Source::Chat)
    }

    /// Removes a note or a chat for good, and gives `look` its withdrawal. Unless `is_meant`, all is then put back.
    /// A private file's text is not in the journal, so it is read from `notes_dir`.
    pub(super) fn remove<T>(
        &self,
        source: &Source,
        notes_dir: Option<&Path>,
        is_meant: bool,
        look: impl FnOnce(&[Withdrawal]) -> Result<T>,
    ) -> Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.database,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let (id, key, tables) = match source {
            Source::Chat(id) => (id, "session_id", CHAT_TABLES),
            Source::Note(id) => (id, "entry_id", NOTE_TABLES),
            _ => return Err(Error::usage("only a note or a chat can be forgotten")),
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
        if let Some((folder, name)) = notes_dir.zip(id.strip_prefix("file:"))
            && let Ok(whole) = text::read_prose(&folder.join(name), limits::NOTE_BYTES)
        {
            texts.extend([
                daily_note::DailyNote::parse(&markdown::split_comments(&whole).0, name).content,
                whole,
            ]);
        }
        // One that is still open holds the text too.
        transaction.execute(
            "UPDATE withdrawals SET is_forgotten = 1 WHERE source = ?",
            [source],
        )?;
        transaction.execute(
            "DELETE FROM unscreened WHERE 'note:' || entry_id = ?",
            [source],
        )?;
        transaction.execute(
            "DELETE FROM mirror_files WHERE 'note:file:' || path = ?",
            [source],
        )?;
        transaction.execute(
            "DELETE FROM outbox WHERE 'note:' || (payload ->> 'entry_id') = ?",
            [source],
        )?;
        Forgotten::add(&transaction, &source.to_string())?;
        if let Some(content) = texts
            .first()
            .filter(|text| id.starts_with("file:") && text.len() >= RECOGNISABLE_BYTES)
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

    pub fn traces(&self, withdrawals: &[Withdrawal]) -> Result<Traces> {
        let mut select = self.database.prepare(
            "SELECT entry_id || char(10) || content FROM notes UNION ALL SELECT entry_id || char(10) || content FROM pages
             UNION ALL SELECT content FROM messages UNION ALL SELECT title FROM chats UNION ALL SELECT template FROM mirror",
        )?;
        let others = select
            .query_map([], |row| text_of(row, 0))?
            .map(|text| Ok(text?));
        let ids = withdrawals
            .iter()
            .filter_map(|withdrawal| withdrawal.source.strip_prefix("note:"));
        Ok(Traces {
            sources: withdrawals
                .iter()
                .map(|withdrawal| withdrawal.source.clone())
                .collect(),
            phrases: Phrases::of(withdrawals.iter().map(|it| it.text.as_str()), ids)?
                .not_in(others)?,
        })
    }

    /// Those of the sources that are notes, and that SQL can no longer read at all.
    pub fn absent_notes(&self, sources: &[String]) -> Result<Vec<String>> {
        let select = "SELECT value FROM json_each(?) WHERE value GLOB 'note:*'
                      AND substr(value, 6) NOT IN (SELECT entry_id FROM notes UNION ALL SELECT entry_id FROM pages)";
        strings(&self.database, select, [json!(sources)])
    }

    /// The texts whose makers read it, and those whose makers read one of these.
    pub fn cards_made_from(&self, traces: &Traces) -> Result<CardTexts> {
        self.with_derived(self.cards_from(json!(traces.sources))?)
    }

    /// Adds the texts that quote it to those. `suspects` are the cards of runs that read it without saying so.
    pub fn cards_with(&self, traces: &Traces, suspects: &BTreeSet<String>) -> Result<CardTexts> {
        let mut found = self.cards_from(json!(traces.sources))?;
        found.extend(self.cards_from(traces.sources.iter().map(|it| as_quoted(it)).collect())?);
        let mut select = self
            .database
            .prepare("SELECT card_id, revision, content FROM private_and_other_card_revisions")?;
        for row in select.query_map([], |row| {
            Ok((row.get::<_, String>(0)?, row.get(1)?, text_of(row, 2)?))
        })? {
            let (card_id, revision, content) = row?;
            if traces.phrases.are_in(&content) || suspects.contains(&card_id) {
                found.insert((card_id, revision));
            }
        }
        self.with_derived(found)
    }

    fn with_derived(&self, mut cards: CardTexts) -> Result<CardTexts> {
        let sources = cards
            .iter()
            .map(|(id, _)| Source::Card(id.clone()).to_string());
        cards.extend(self.cards_from(sources.collect())?);
        Ok(cards)
    }

    fn cards_from(&self, sources: Value) -> Result<CardTexts> {
        let mut select = self.database.prepare(
            "SELECT card_id, revision FROM card_sources WHERE source IN (SELECT value FROM json_each(?))",
        )?;
        let cards = select.query_map([sources], |row| row.try_into())?;
        Ok(cards.collect::<Result<_, _>>()?)
    }

    /// The files in `cards_dir` that hold these texts.
    pub fn files_of(&self, cards: &CardTexts) -> Result<Vec<String>> {
        let select = "SELECT path FROM card_files WHERE (card_id, revision) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))";
        strings(&self.database, select, [json!(cards)])
    }

    /// Withholds these texts from SQL and remote clients, or erases them. No index keeps a word of what has left.
    pub fn take_back(&self, cards: &CardTexts, traces: &Traces, erases: bool) -> Result<()> {
        sql::write(&self.database, Durability::Full, |connection| {
            for card in cards {
                take_card_back(connection, card, erases)?;
                // A later `forget` finds it by this, when the text is no longer here to be compared.
                if !erases && let Some(source) = traces.only_source() {
                    connection.execute(ADD_SOURCE, (&card.0, card.1, as_quoted(source)))?;
                }
            }
            // Removed rows stay in a full-text index until it is merged, and SQL can read these.
            let indexes = ["notes_search", "chats_search", "messages_search"];
            for index in &indexes[..if erases { 3 } else { 1 }] {
                connection.execute(
                    &format!("INSERT INTO {index} ({index}) VALUES ('optimize')"),
                    [],
                )?;
            }
            if erases {
                search::erase(connection, &traces.sources)
            } else {
                Ok(())
            }
        })
    }

    /// `finish` runs once their texts are gone, and is tried again at the next look if it fails.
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
