//! Finds what was made from a note or a chat: cards, notes, runs, waiting events and files.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::Journal;
use super::derived::Derived;
use super::phrases::Phrases;
use super::provenance::{BEGUN_BY_TOOLS, as_quoted};
use super::withdrawal::{WithdrawalEffect, WithdrawnContent};
use crate::domain::{Run, RunId};
use crate::error::Result;
use crate::events::QueuedEvent;
use crate::store::{Store, WaitingEvent};
use crate::workspace::Session;
use crate::{limits, text};

/// All that a withdrawal of some notes, chats or cards affects.
pub struct WithdrawalImpact {
    pub derived: Derived,
    /// The part of `derived`, and the trees, that were found by their words.
    pub(super) quoting: Derived,
    pub(super) quoting_trees: HashSet<RunId>,
    /// The roots of all the trees that hold the withdrawn text.
    pub runs: Vec<Run>,
    /// The trees that read a source, or that a source's event started. The other `runs` only quote
    /// it.
    pub(super) dependents: HashSet<RunId>,
    /// The waiting events that came from a source.
    pub(super) own_events: Vec<WaitingEvent<QueuedEvent>>,
    /// The waiting events that only quote the text.
    pub quoting_events: Vec<WaitingEvent<QueuedEvent>>,
    /// The files in the sandboxes' folders that quote the text, if it is being erased.
    pub files: Vec<PathBuf>,
    /// The affected files in `cards_dir`, which are left in place.
    pub card_files: Vec<String>,
}

impl WithdrawalImpact {
    pub(super) fn find(
        session: &Session,
        journal: &Journal,
        withdrawn: &WithdrawnContent,
        effect: WithdrawalEffect,
    ) -> Result<Self> {
        let quoting_trees = trees_that_quote(&session.store, withdrawn)?;
        Self::given_quoting_trees(session, journal, withdrawn, effect, quoting_trees)
    }

    /// Like `find`, with the `quoting_trees` of an earlier one. They are the same for every effect,
    /// and finding them reads all of history.
    pub(super) fn given_quoting_trees(
        session: &Session,
        journal: &Journal,
        withdrawn: &WithdrawnContent,
        effect: WithdrawalEffect,
        quoting_trees: HashSet<RunId>,
    ) -> Result<Self> {
        let store = &session.store;
        let sources = Vec::from_iter(withdrawn.sources.clone());
        let readers = store.trees_that_read(&sources)?;

        // Only the records decide which trees are stopped. Quotations play no part in that.
        let direct = journal.made_of(&sources)?;
        let on_record = journal.follow(direct.clone(), withdrawn)?;
        let made = on_record.sources();
        let mut causes = journal.absent_notes(&sources)?;
        let mut holders = readers.clone();
        holders.extend(store.trees_caused_by(&causes)?);
        causes.extend(made.clone());
        let mut dependents = holders.clone();
        dependents.extend(store.trees_caused_by(&made)?);
        dependents.extend(store.trees_that_read(&made)?);
        add_successors(store, &mut dependents)?;
        if effect == WithdrawalEffect::Withhold {
            causes.clear();
            dependents.clear();
        }

        // Whatever holds the text is withheld, whether the records or its words show that.
        holders.extend(&quoting_trees);
        holders.extend(store.trees_that_read(&withdrawn.former_names)?);
        add_successors(store, &mut holders)?;
        let quoting = journal.quoting(withdrawn)?;
        let mut derived = written_by(store, journal, holders.difference(&readers))?;
        derived.add(direct);
        derived.add(journal.made_of(&withdrawn.former_names)?);
        derived.add(quoting.clone());
        let derived = if effect == WithdrawalEffect::Erase {
            to_erase(journal, derived, &quoting, &on_record, withdrawn)?
        } else {
            journal.follow(derived, withdrawn)?
        };
        holders.extend(store.trees_that_read(&derived.sources())?);
        holders.extend(store.trees_caused_by(&derived.sources())?);
        add_successors(store, &mut holders)?;

        let mut runs = Vec::new();
        for cid in holders {
            runs.extend(store.run(cid)?);
        }
        runs.sort_by_key(|run| run.queued_at);

        let mut own_events = Vec::new();
        let mut quoting_events = Vec::new();
        for event in store.waiting_events::<QueuedEvent>()? {
            let occasion = &event.occasion;
            let quotes = withdrawn.phrases.are_in(&occasion.payload.0);
            let is_caused = occasion
                .source()
                .is_some_and(|source| causes.contains(&source));
            let tells_of_dependent = occasion.run().is_some_and(|run| dependents.contains(&run));
            if is_caused || (quotes && tells_of_dependent) {
                own_events.push(event);
            } else if quotes {
                quoting_events.push(event);
            }
        }

        let files = if effect == WithdrawalEffect::Erase {
            sandbox_files(session, &withdrawn.phrases)
        } else {
            Vec::new()
        };
        Ok(Self {
            card_files: journal.files_of(&derived.cards)?,
            derived,
            quoting,
            quoting_trees,
            runs,
            dependents,
            own_events,
            quoting_events,
            files,
        })
    }
}

/// Finds what these trees wrote. They hold the text, though they are not known to have read it.
fn written_by<'a>(
    store: &Store,
    journal: &Journal,
    trees: impl Iterator<Item = &'a RunId>,
) -> Result<Derived> {
    let mut cards = BTreeSet::new();
    let mut writers = Vec::new();
    for &cid in trees {
        writers.push(format!("run:{cid}"));
        // A tree that read a card is dealt with by that card's revision.
        let read = store.sources_of(cid)?;
        if !read.iter().any(|source| source.starts_with("days:")) {
            cards.extend(store.cards_of_tree(cid)?);
        }
    }
    let mut written = journal.made_of(&writers)?;
    written.add(journal.texts_of_cards(&cards)?);
    Ok(written)
}

/// Chooses what to erase. That is less than is withheld, or one note would take every later
/// reflection with it.
///
/// It erases the cards that are `near`, those made from them, and the notes that a tool began from
/// the source and that quote it. A quotation alone erases no note, since people add their own
/// through tools. Forgetting a card erases no other card.
fn to_erase(
    journal: &Journal,
    near: Derived,
    quoting: &Derived,
    on_record: &Derived,
    withdrawn: &WithdrawnContent,
) -> Result<Derived> {
    let own_cards = withdrawn
        .sources
        .iter()
        .filter_map(|source| source.strip_prefix("card:"));
    let mut erased = journal.texts_of_cards(&own_cards.map(str::to_owned).collect())?;
    if withdrawn
        .sources
        .iter()
        .any(|source| !source.starts_with("card:"))
    {
        let cards = Derived {
            cards: near.cards,
            notes: BTreeSet::new(),
        };
        erased
            .cards
            .extend(journal.made_of(&cards.sources())?.cards);
        erased.add(cards);
    }
    let begun = super::strings(journal.connection(), BEGUN_BY_TOOLS, [])?;
    erased.notes = begun
        .into_iter()
        .filter(|id| quoting.notes.contains(id) && on_record.notes.contains(id))
        .collect();
    Ok(erased)
}

/// Adds the later trees that went on from one of these, without reading the journal themselves.
fn add_successors(store: &Store, trees: &mut HashSet<RunId>) -> Result<()> {
    if trees.is_empty() {
        return Ok(());
    }
    for (later, earlier) in store.trees_with_predecessors()? {
        if trees.contains(&earlier) {
            trees.insert(later);
        }
    }
    trees.extend(store.trees_that_remember(trees)?);
    Ok(())
}

fn trees_that_quote(store: &Store, withdrawn: &WithdrawnContent) -> Result<HashSet<RunId>> {
    let mut trees = store.trees_with_text(|text| withdrawn.phrases.are_in(text))?;
    let known: Vec<String> = withdrawn
        .sources
        .iter()
        .map(|source| as_quoted(source))
        .collect();
    trees.extend(store.trees_that_read(&known)?);
    for (run_id, cid) in store.runs_with_long_logs()? {
        if !trees.contains(&cid) && log_quotes(store, run_id, &withdrawn.phrases)? {
            trees.insert(cid);
        }
    }
    // The graph comes last, so that a log which moved there meanwhile is not missed.
    trees.extend(store.trees_with_short_log(|text| withdrawn.phrases.are_in(text))?);
    Ok(trees)
}

fn log_quotes(store: &Store, run_id: RunId, phrases: &Phrases) -> Result<bool> {
    /// Consecutive reads overlap by more than any phrase, since a phrase may lie across two.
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
