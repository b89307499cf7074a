//! Runs a user's SQL on the journal, and records what it read and which cards it wrote.

use std::collections::BTreeSet;

use super::writing_tree::WritingTree;
use super::{Audience, Hit, Journal, JournalSource, SearchQuery, outbox, provenance, take_back};
use crate::domain::Name;
use crate::error::{Error, Result};
use crate::limits;
use crate::sql::{Durability, SqlOutcome, SqlScript};

/// What a query needs of the run that it is part of.
pub struct QueryContext<'a> {
    /// Describes the writing tree. It is called inside the transaction of a query that writes.
    pub writer: &'a dyn Fn() -> Result<WritingTree>,
    /// Answers a `search()`. It is called with no transaction open.
    pub search: &'a dyn Fn(&SearchQuery) -> Result<Vec<Hit>>,
}

impl Journal {
    /// Runs the script, again after each `search()` that it needs answered. It also returns what
    /// the script read.
    pub fn run(
        &self,
        script: &SqlScript,
        context: &QueryContext,
    ) -> Result<(SqlOutcome, BTreeSet<JournalSource>)> {
        let mut found = BTreeSet::new();
        self.searches.lock().answered.clear();
        loop {
            let result = self.database.transaction(script, Durability::Full, || {
                self.attempt(script, context, &found)
            });
            let question = self.searches.lock().unanswered.take();
            let has_room = self.searches.lock().answered.len() < limits::SEARCHES;
            let Some(question) = question else {
                return result;
            };
            if result.is_ok() || !has_room {
                return result;
            }

            let hits = (context.search)(&question)?;
            for hit in &hits {
                if let Some(id) = &hit.entry_id {
                    found.insert(JournalSource::Note(id.clone()));
                } else if let Some(id) = &hit.session_id {
                    found.insert(JournalSource::Chat(id.clone()));
                }
            }
            self.searches
                .lock()
                .answered
                .push((question, serde_json::json!(hits).to_string()));
        }
    }

    /// Runs the script once. `found` are the notes and chats that its searches have returned.
    fn attempt(
        &self,
        script: &SqlScript,
        context: &QueryContext,
        found: &BTreeSet<JournalSource>,
    ) -> Result<(SqlOutcome, BTreeSet<JournalSource>)> {
        let connection = &self.database;
        let execute = || -> Result<(SqlOutcome, BTreeSet<JournalSource>)> {
            let outcome = connection.execute_script(script)?;
            let mut used = provenance::used_by(connection, script, &outcome)?;
            used.extend(found.iter().cloned());
            Ok((outcome, used))
        };
        if !script.writes() {
            return execute();
        }

        let mark = outbox::OutboxMark::now(connection)?;
        let last_revision = "SELECT coalesce(max(rowid), 0) FROM note_revisions";
        let last_revision = connection
            .prepare_cached(last_revision)?
            .query_row([], |row| row.get(0))?;
        let (outcome, used) = execute()?;
        mark.set_depth(script.caller.event_depth)?;
        let cards = mark.cards_written()?;
        let card_id = self.last_card(&cards, &script.caller.root_tool)?;

        let writer = (context.writer)()?;
        let mut sources = used.clone();
        sources.extend(
            writer
                .sources
                .iter()
                .filter_map(|source| JournalSource::parse(source)),
        );
        for card_id in &cards {
            take_back::show_subject(connection, card_id)?;
            provenance::record(connection, card_id, &sources)?;
            writer.wrote_card(connection, card_id)?;
        }
        writer.wrote_notes(connection, last_revision, &sources)?;
        Ok((SqlOutcome { card_id, ..outcome }, used))
    }

    /// The last of the written cards that still exists. Fails if any is another tool's.
    fn last_card(&self, card_ids: &[String], root_tool: &Name) -> Result<Option<String>> {
        let mut last = None;
        for card_id in card_ids {
            if card_id.split(':').next() != Some(root_tool.as_str()) {
                return Err(Error::failed(format!("{root_tool} cannot write the card {card_id}")).hint(
                    "a card belongs to the tool that was run: leave out `tool_name`, or use root_tool()",
                ));
            }
            if self.card_content(card_id, Audience::Remote)?.is_some() {
                last = Some(card_id.clone());
            }
        }
        Ok(last)
    }
}
