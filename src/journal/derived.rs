//! The cards and the notes that tools made from something, and taking those back.

use std::collections::BTreeSet;

use rusqlite::Connection;
use serde_json::json;

use super::reach::as_quoted;
use super::withdrawal::{NOTE_TABLES, TAKEN_BACK, Traces};
use super::{Journal, Source, screen, search, strings, text_of};
use crate::domain::RunId;
use crate::error::Result;
use crate::sql::{self, Durability};

const ADD_CARD_SOURCE: &str = "INSERT OR IGNORE INTO card_sources VALUES (?, ?, ?)";
const ADD_NOTE_SOURCE: &str = "INSERT OR IGNORE INTO note_sources VALUES (?, ?)";
/// The notes that a tool began, as opposed to those that it only changed.
pub const BEGUN_BY_TOOLS: &str = "SELECT entry_id FROM note_sources WHERE source GLOB 'first:*'";

/// Texts of cards, each as the card's id and a revision.
pub type CardTexts = BTreeSet<(String, u32)>;

/// Cards and notes that tools made from something.
#[derive(Default, Clone)]
pub struct Derived {
    pub cards: CardTexts,
    pub notes: BTreeSet<String>,
}

impl Derived {
    pub fn sources(&self) -> Vec<String> {
        let cards = self.cards.iter().map(|(id, _)| Source::Card(id.clone()));
        let notes = self.notes.iter().cloned().map(Source::Note);
        cards
            .chain(notes)
            .map(|source| source.to_string())
            .collect()
    }

    /// Adds `other`, and returns the part of it that was new.
    pub fn add(&mut self, mut other: Self) -> Self {
        other.cards.retain(|card| self.cards.insert(card.clone()));
        other.notes.retain(|id| self.notes.insert(id.clone()));
        other
    }
}

/// The tree of runs whose SQL is writing to the journal.
#[derive(Default)]
pub struct Writer {
    pub cid: Option<RunId>,
    /// The sources that the tree has read so far, and those that it is known to quote.
    pub sources: Vec<String>,
    pub is_withheld: bool,
}

impl Writer {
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
        read: &BTreeSet<Source>,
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
        let own: BTreeSet<Source> = own.into_iter().map(Source::Note).collect();
        let mut sources = vec![self.mark("run")];
        sources.extend(self.quotations().cloned());
        sources.extend(
            read.difference(&own)
                .filter(|source| !matches!(source, Source::Days(..)))
                .map(Source::to_string),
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

impl Journal {
    /// Finds what was made directly from any of these sources.
    pub(super) fn made_of(&self, sources: &[String]) -> Result<Derived> {
        const OF_THESE: &str = "source IN (SELECT value FROM json_each(?))";
        let mut select = self.database.prepare_cached(&format!(
            "SELECT card_id, revision FROM card_sources WHERE {OF_THESE}"
        ))?;
        let cards = select.query_map([json!(sources)], |row| row.try_into())?;
        let notes = format!("SELECT entry_id FROM note_sources WHERE {OF_THESE}");
        Ok(Derived {
            cards: cards.collect::<Result<_, _>>()?,
            notes: strings(&self.database, &notes, [json!(sources)])?
                .into_iter()
                .collect(),
        })
    }

    /// Adds to `all` what was made from it, transitively. A note that is being withdrawn does not
    /// count as made from itself.
    pub(super) fn follow(&self, mut all: Derived, traces: &Traces) -> Result<Derived> {
        let is_other = |id: &String| {
            !traces
                .sources
                .contains(&Source::Note(id.clone()).to_string())
        };
        all.notes.retain(is_other);
        let mut newest = all.sources();
        while !newest.is_empty() {
            let mut next = self.made_of(&newest)?;
            next.notes.retain(is_other);
            newest = all.add(next).sources();
        }
        Ok(all)
    }

    /// Finds the cards, and the notes that tools wrote, which quote the withdrawn text or once did.
    pub(super) fn quoting(&self, traces: &Traces) -> Result<Derived> {
        let known: Vec<String> = traces
            .sources
            .iter()
            .map(|source| as_quoted(source))
            .collect();
        let mut found = self.made_of(&known)?;

        let mut select = self
            .database
            .prepare("SELECT card_id, revision, content FROM private_and_other_card_revisions")?;
        for row in select.query_map([], |row| Ok((row.get(0)?, row.get(1)?, text_of(row, 2)?)))? {
            let (card_id, revision, content) = row?;
            if traces.phrases.are_in(&content) {
                found.cards.insert((card_id, revision));
            }
        }

        let mut select = self.database.prepare(
            "SELECT entry_id, content FROM private_and_other_revisions WHERE entry_id IN (SELECT entry_id FROM note_sources)
             UNION ALL SELECT entry_id, json_tree.atom FROM private_and_other_notes, json_tree(metadata)
             WHERE entry_id NOT GLOB 'file:*' AND json_tree.type = 'text'",
        )?;
        for row in select.query_map([], |row| Ok((text_of(row, 0)?, text_of(row, 1)?)))? {
            let (id, content) = row?;
            if !traces.sources.contains(&format!("note:{id}")) && traces.phrases.are_in(&content) {
                found.notes.insert(id);
            }
        }
        Ok(found)
    }

    /// Every text of these cards.
    pub(super) fn texts_of_cards(&self, ids: &BTreeSet<String>) -> Result<Derived> {
        let mut select = self.database.prepare(
            "SELECT card_id, revision FROM private_and_other_card_revisions WHERE card_id IN (SELECT value FROM json_each(?))",
        )?;
        let cards = select.query_map([json!(ids)], |row| row.try_into())?;
        Ok(Derived {
            cards: cards.collect::<Result<_, _>>()?,
            notes: BTreeSet::new(),
        })
    }

    /// The cards of which any text was taken back or erased.
    pub(super) fn taken_card_ids(&self) -> Result<Vec<String>> {
        strings(
            &self.database,
            "SELECT DISTINCT card_id FROM card_revisions WHERE content = ?",
            [TAKEN_BACK],
        )
    }

    /// The files in `cards_dir` that hold these texts.
    pub(super) fn files_of(&self, cards: &CardTexts) -> Result<Vec<String>> {
        let select = "SELECT path FROM card_files WHERE (card_id, revision) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))";
        strings(&self.database, select, [json!(cards)])
    }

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
        traces: &Traces,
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
            if !erases && let Some(source) = traces.only_source() {
                for (id, revision) in &quoting.cards {
                    connection.execute(ADD_CARD_SOURCE, (id, revision, as_quoted(source)))?;
                }
                for id in &quoting.notes {
                    connection.execute(ADD_NOTE_SOURCE, (id, as_quoted(source)))?;
                }
            }

            screen::merge_indexes(connection, &["notes_search"])?;
            if traces
                .sources
                .iter()
                .any(|source| source.starts_with("chat:"))
            {
                screen::merge_indexes(connection, screen::CHAT_INDEXES)?;
            }

            if !erases {
                return Ok(());
            }

            let mut erased = traces.sources.clone();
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
                connection.execute(&delete, [json!(traces.sources)])?;
            }
            // A forgotten card must not count as stale, or the next night would make it again.
            let days = "DELETE FROM card_days WHERE 'card:' || card_id IN (SELECT value FROM json_each(?))";
            connection.execute(days, [json!(traces.sources)])?;
            search::erase(connection, &erased)
        })
    }
}

/// Moves a note out of the reach of SQL and remote clients, or erases it.
fn take_note_back(connection: &Connection, id: &str, erases: bool) -> Result<()> {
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
fn take_card_back(connection: &Connection, card: &(String, u32), erases: bool) -> Result<()> {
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
