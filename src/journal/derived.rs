//! Finds the cards and the notes that tools made from something.

use std::collections::BTreeSet;

use serde_json::json;

use super::provenance::as_quoted;
use super::withdrawal::{TAKEN_BACK, WithdrawnContent};
use super::{Journal, JournalSource, strings, text_of};
use crate::error::Result;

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
        let cards = self
            .cards
            .iter()
            .map(|(id, _)| JournalSource::Card(id.clone()));
        let notes = self.notes.iter().cloned().map(JournalSource::Note);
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
    pub(super) fn follow(&self, mut all: Derived, withdrawn: &WithdrawnContent) -> Result<Derived> {
        let is_other = |id: &String| {
            !withdrawn
                .sources
                .contains(&JournalSource::Note(id.clone()).to_string())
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
    pub(super) fn quoting(&self, withdrawn: &WithdrawnContent) -> Result<Derived> {
        let known: Vec<String> = withdrawn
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
            if withdrawn.phrases.are_in(&content) {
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
            if !withdrawn.sources.contains(&format!("note:{id}"))
                && withdrawn.phrases.are_in(&content)
            {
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
}
