//! Finds what was made from a note or a chat: cards, runs, waiting events and files.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use super::phrases::Phrases;
use super::withdrawal::{CardTexts, Traces};
use super::{Journal, Source};
use crate::domain::{Run, RunId};
use crate::error::Result;
use crate::events::Occasion;
use crate::store::{Store, WaitingEvent};
use crate::workspace::Session;
use crate::{limits, text};

#[derive(Serialize)]
pub struct Reach {
    /// Each card's id, with the number of the revision.
    pub cards: CardTexts,
    /// The roots of all the trees that hold its text.
    #[serde(serialize_with = "only_ids")]
    pub runs: Vec<Run>,
    /// Those of the trees that read it, or that it caused. The others only quote it.
    #[serde(skip)]
    pub(super) dependents: HashSet<RunId>,
    /// The waiting events that came from it.
    #[serde(skip)]
    pub(super) own_events: Vec<WaitingEvent<Occasion>>,
    /// The waiting events that only quote it.
    #[serde(skip)]
    pub quoting_events: Vec<WaitingEvent<Occasion>>,
    /// In the sandboxes' folders.
    pub files: Vec<PathBuf>,
    /// In `cards_dir`, where they stay.
    pub card_files: Vec<String>,
}

fn only_ids<S: serde::Serializer>(runs: &[Run], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(runs.iter().map(|run| run.run_id))
}

pub(super) const QUOTED: &str = "quoted:";

/// How `run_sources` and `card_sources` say that a source is only quoted.
pub(super) fn as_quoted(source: &str) -> String {
    format!("{QUOTED}{source}")
}

impl Reach {
    pub(super) fn find(
        session: &Session,
        journal: &Journal,
        traces: &Traces,
        erases: bool,
    ) -> Result<Self> {
        let store = &session.store;
        let sources = Vec::from_iter(traces.sources.clone());
        let readers = store.trees_that_read(&sources)?;

        // What follows from the records alone decides what stops. Words play no part in it.
        let made_cards = as_sources(&journal.cards_made_from(traces)?);
        let causes = [journal.absent_notes(&sources)?, made_cards.clone()].concat();
        let mut holders = readers.clone();
        holders.extend(store.trees_caused_by(&causes)?);
        let mut dependents = holders.clone();
        dependents.extend(store.trees_that_read(&made_cards)?);
        add_successors(store, &mut dependents)?;

        holders.extend(trees_that_quote(store, traces)?);
        add_successors(store, &mut holders)?;
        let mut suspects = BTreeSet::new();
        for &cid in holders.difference(&readers) {
            // A tree that read a card is dealt with by that card's revision.
            let read = store.sources_of(cid)?;
            if !read.iter().any(|source| source.starts_with("days:")) {
                suspects.extend(store.cards_of_tree(cid)?);
            }
        }
        let cards = journal.cards_with(traces, &suspects)?;
        holders.extend(store.trees_that_read(&as_sources(&cards))?);
        add_successors(store, &mut holders)?;

        let mut runs = Vec::new();
        for cid in holders {
            runs.extend(store.run(cid)?);
        }
        runs.sort_by_key(|run| run.queued_at);

        let mut own_events = Vec::new();
        let mut quoting_events = Vec::new();
        for event in store.waiting_events::<Occasion>()? {
            let occasion = &event.occasion;
            let quotes = traces.phrases.are_in(&occasion.payload.0);
            let is_caused = occasion.source().is_some_and(|it| causes.contains(&it));
            let tells_of_dependent = occasion.run().is_some_and(|it| dependents.contains(&it));
            if is_caused || (quotes && tells_of_dependent) {
                own_events.push(event);
            } else if quotes {
                quoting_events.push(event);
            }
        }

        let files = if erases {
            sandbox_files(session, &traces.phrases)
        } else {
            Vec::new()
        };
        Ok(Self {
            card_files: journal.files_of(&cards)?,
            cards,
            runs,
            dependents,
            own_events,
            quoting_events,
            files,
        })
    }
}

fn as_sources(cards: &CardTexts) -> Vec<String> {
    let as_source = |(id, _): &(String, u32)| Source::Card(id.clone()).to_string();
    cards.iter().map(as_source).collect()
}

/// Adds the later trees that went on from one of these, without reading the journal themselves.
fn add_successors(store: &Store, trees: &mut HashSet<RunId>) -> Result<()> {
    for (later, earlier) in store.trees_with_forerunners()? {
        if trees.contains(&earlier) {
            trees.insert(later);
        }
    }
    trees.extend(store.trees_that_remember(trees)?);
    Ok(())
}

fn trees_that_quote(store: &Store, traces: &Traces) -> Result<HashSet<RunId>> {
    let mut trees = store.trees_with_text(|text| traces.phrases.are_in(text))?;
    let known: Vec<String> = traces.sources.iter().map(|it| as_quoted(it)).collect();
    trees.extend(store.trees_that_read(&known)?);
    for (run_id, cid) in store.runs_with_logs()? {
        if !trees.contains(&cid) && log_quotes(store, run_id, &traces.phrases)? {
            trees.insert(cid);
        }
    }
    Ok(trees)
}

fn log_quotes(store: &Store, run_id: RunId, phrases: &Phrases) -> Result<bool> {
    /// This is longer than any phrase, which may lie across two reads.
    const OVERLAP_BYTES: usize = 1024;
    let mut offset = 0;
    let mut bytes = Vec::new();
    loop {
        let chunks = store.log_after(run_id, offset)?;
        let Some(last) = chunks.last() else {
            return Ok(false);
        };
        offset = last.end();
        bytes.drain(..bytes.len().saturating_sub(OVERLAP_BYTES));
        bytes.extend(chunks.into_iter().flat_map(|chunk| chunk.bytes));
        if phrases.are_in(&String::from_utf8_lossy(&bytes)) {
            return Ok(true);
        }
    }
}

fn sandbox_files(session: &Session, phrases: &Phrases) -> Vec<PathBuf> {
    let quotes = |path: &PathBuf| {
        text::read_prose(path, limits::VALUE_BYTES).is_ok_and(|text| phrases.are_in(&text))
    };
    walkdir::WalkDir::new(session.workspace.state_dir.join("sandbox"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .filter(quotes)
        .collect()
}
