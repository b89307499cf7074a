//! When a note becomes private, or a note or a chat is forgotten, the cards and the runs made from it follow.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use super::ending;
use crate::domain::{Run, RunId, Status};
use crate::error::{Code, Context, Error, Result};
use crate::journal::{CardTexts, Journal, Source, Traces, Withdrawal, WithheldFiles};
use crate::sql::Durability;
use crate::store::Store;
use crate::workspace::Session;
use crate::{events, limits, text};

const WHY_ERASED: &str = "it was erased with a note or a chat that was forgotten";
const WHY_CANCELLED: &str = "a note or a chat that it had read is now private or gone";

/// What was made from something.
#[derive(Serialize)]
pub struct Reach {
    /// Each card's id, with the number of the revision.
    pub cards: CardTexts,
    /// Roots, without their texts.
    #[serde(serialize_with = "only_ids")]
    pub runs: Vec<Run>,
    /// In the sandboxes' folders.
    pub files: Vec<PathBuf>,
    /// In `cards_dir`, where they stay.
    pub card_files: Vec<String>,
}

fn only_ids<S: serde::Serializer>(runs: &[Run], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(runs.iter().map(|run| run.run_id))
}

/// Looks at `notes_dir`, and takes back what was made from anything that has left. Call it before something old
/// goes to a model or a remote client. A disk that is not mounted has made nothing private.
pub fn heed_privacy(session: &Session) -> Result<()> {
    if !Journal::exists(&session.workspace.state_dir) {
        return Ok(());
    }
    let journal = session.journal()?;
    match session.mirror(&journal) {
        Err(error) if error.code == Code::Storage => return Err(error),
        _ => events::take_journals_events(
            session,
            &journal,
            &events::inherited_causes(&session.workspace.surroundings),
        )?,
    }
    settle(session, &journal)
}

/// Whether a run holds text that has since become private, and so may go to no model and no remote client.
pub fn is_withheld(session: &Session, run_id: RunId) -> Result<bool> {
    heed_privacy(session)?;
    session.store.is_withheld(&run_id.to_string())
}

pub fn refuse_withheld(session: &Session, run_id: RunId) -> Result<()> {
    if !is_withheld(session, run_id)? {
        return Ok(());
    }
    let message = format!(
        "run {} read a note or a chat that is now private or gone",
        run_id.short()
    );
    Err(Error::usage(message).hint("start a new run"))
}

pub fn withheld_files(session: &Session) -> Result<WithheldFiles> {
    let setup = session.workspace.journal_setup()?;
    if setup.notes_dir.is_none() && !Journal::exists(&session.workspace.state_dir) {
        return Ok(WithheldFiles::default());
    }
    // Opened first, so that there is a mirror to tell when a file that is read now becomes private.
    let journal = session.journal()?;
    heed_privacy(session)?;
    journal.withheld_files(setup.notes_dir.as_deref(), &setup.privacy)
}

/// What `forget` would erase. It changes nothing.
pub fn reach_of_forgetting(session: &Session, source: &Source) -> Result<Reach> {
    let journal = session.journal()?;
    let look =
        |withdrawals: &[Withdrawal]| find(session, &journal, &journal.traces(withdrawals)?, true);
    journal.forget(
        source,
        session.workspace.notes_dir().as_deref(),
        false,
        look,
    )
}

pub fn forget(session: &Session, source: &Source) -> Result<()> {
    let journal = session.journal()?;
    journal.forget(
        source,
        session.workspace.notes_dir().as_deref(),
        true,
        |_| Ok(()),
    )?;
    settle(session, &journal)
}

/// Carries out the journal's withdrawals. One stays open while a run that it reaches is going, as that may write more.
pub(super) fn settle(session: &Session, journal: &Journal) -> Result<()> {
    let (forgotten, private): (Vec<_>, Vec<_>) = journal
        .withdrawals()?
        .into_iter()
        .partition(|it| it.is_forgotten);
    for (withdrawals, erases) in [(private, false), (forgotten, true)]
        .into_iter()
        .filter(|(all, _)| !all.is_empty())
    {
        let (store, traces) = (&session.store, journal.traces(&withdrawals)?);
        let Reach {
            cards, runs, files, ..
        } = find(session, journal, &traces, erases)?;
        // First, so that a tree which is cancelled here hands nothing on to a `finally`.
        store.write(Durability::Full, |tx| {
            runs.iter().try_for_each(|run| tx.withhold_tree(run.cid))
        })?;
        let mut is_over = true;
        for run in runs.iter().filter(|run| !run.status.is_final()) {
            is_over &= store.is_at_rest(run.cid)?;
            ending::close_tree(
                session,
                run.cid,
                Status::Cancelled,
                WHY_CANCELLED,
                |_, _| store.is_at_rest(run.cid),
            )?;
        }
        store.write(Durability::Full, |tx| {
            for run in &runs {
                if erases && is_over {
                    tx.erase_texts(run.cid, WHY_ERASED)?;
                } else if let Some(source) = traces.only_source() {
                    tx.add_sources(run.cid, std::slice::from_ref(source))?;
                }
            }
            tx.withdraw_events(|payload| traces.phrases.are_in(payload))
        })?;
        journal.take_back(&cards, &traces, erases)?;
        for file in files {
            std::fs::remove_file(&file).context(|| format!("cannot remove {}", file.display()))?;
        }
        if is_over {
            let scrub = || {
                if erases {
                    store
                        .scrub()
                        .and_then(|()| Journal::scrub(&session.workspace.state_dir))
                } else {
                    Ok(())
                }
            };
            journal.close_withdrawals(&withdrawals, scrub)?;
        }
    }
    Ok(())
}

fn find(session: &Session, journal: &Journal, traces: &Traces, erases: bool) -> Result<Reach> {
    let store = &session.store;
    let readers: HashSet<RunId> = store
        .trees_that_read(&Vec::from_iter(traces.sources.clone()))?
        .into_iter()
        .collect();
    let mut trees = store.trees_with_text(|text| traces.phrases.are_in(text))?;
    trees.extend(&readers);
    for (run_id, cid) in store.runs_with_logs()? {
        if !trees.contains(&cid) && log_quotes(store, run_id, traces)? {
            trees.insert(cid);
        }
    }
    add_successors(store, &mut trees)?;

    let mut suspects = BTreeSet::new();
    for cid in trees.difference(&readers) {
        // A tree that read a card is dealt with by that card's revision.
        if !store
            .sources_of(*cid)?
            .iter()
            .any(|source| source.starts_with("days:"))
        {
            suspects.extend(store.cards_of_tree(*cid)?);
        }
    }
    let cards = journal.cards_with(traces, &suspects)?;
    let as_sources: Vec<String> = cards
        .iter()
        .map(|(id, _)| Source::Card(id.clone()).to_string())
        .collect();
    trees.extend(store.trees_that_read(&as_sources)?);
    add_successors(store, &mut trees)?;

    let mut runs = trees
        .into_iter()
        .filter_map(|cid| store.run(cid).transpose())
        .collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|run| run.queued_at);
    let sandboxes =
        erases.then(|| walkdir::WalkDir::new(session.workspace.state_dir.join("sandbox")));
    let files = sandboxes
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let quotes = |path: &PathBuf| {
        text::read_prose(path, limits::VALUE_BYTES).is_ok_and(|text| traces.phrases.are_in(&text))
    };
    let files = files
        .map(walkdir::DirEntry::into_path)
        .filter(quotes)
        .collect();
    Ok(Reach {
        card_files: journal.files_of(&cards)?,
        cards,
        runs,
        files,
    })
}

/// The later trees that went on from one of these, without reading the journal themselves.
fn add_successors(store: &Store, trees: &mut HashSet<RunId>) -> Result<()> {
    for (later, earlier) in store.trees_with_forerunners()? {
        trees.extend(trees.contains(&earlier).then_some(later));
    }
    trees.extend(store.trees_that_remember(trees)?);
    Ok(())
}

fn log_quotes(store: &Store, run_id: RunId, traces: &Traces) -> Result<bool> {
    /// Longer than any phrase, which may lie across two reads.
    const OVERLAP_BYTES: usize = 1024;
    let (mut offset, mut bytes) = (0, Vec::new());
    loop {
        let chunks = store.log_after(run_id, offset)?;
        let Some(last) = chunks.last() else {
            return Ok(false);
        };
        offset = last.end();
        bytes.drain(..bytes.len().saturating_sub(OVERLAP_BYTES));
        bytes.extend(chunks.into_iter().flat_map(|chunk| chunk.bytes));
        if traces.phrases.are_in(&String::from_utf8_lossy(&bytes)) {
            return Ok(true);
        }
    }
}
