//! The pipeline's calls to the journal. They are made only for a tree that uses the journal, or that the journal
//! caused.

use serde_json::Value;

use super::embedding;
use super::frontend::Update;
use super::gate::Permit;
use super::gate::budget::CostMeter;
use crate::domain::{Run, RunId, Stream};
use crate::error::{Error, Result};
use crate::limits;
use crate::sql::{self, Durability, SqlOutcome, SqlScript};
use crate::workspace::{Embed, JournalReader, QueryNotice, Session};

pub fn query(permit: &Permit, script: &SqlScript) -> Result<SqlOutcome> {
    let tree = permit.tree();
    let session = tree.recorder.session;
    let cid = cid_of(permit);
    session.store.note_journal_use(cid)?;
    let embed: Embed = &|encoder, texts, patience, stop| {
        if tree.model_override.is_some() {
            return Err(Error::failed("this run sends nothing to any model"));
        }
        let meter = CostMeter::of_run(&tree.recorder, permit.record());
        embedding::embed(meter, permit.mask(), encoder, texts, patience, stop)
    };
    let reader = JournalReader {
        cid,
        causes: &permit.origin().causes,
        mirrored_at: &tree.mirrored_at,
        was_warned: &tree.was_warned_of_privacy,
        embed,
        tell: &|remark| tell(permit, remark),
    };
    session.journal()?.query(session, script, &reader)
}

/// The files of the vault that are private. A tool that asks for them reads files, perhaps notes, so its tree counts as
/// using the journal.
pub fn withheld_files(permit: &Permit) -> Result<Value> {
    let session = permit.tree().recorder.session;
    if session.workspace.settings.notes_dir.is_some() {
        session.store.note_journal_use(cid_of(permit))?;
    }
    session.journal()?.withheld_files(session)
}

/// Fails for a tree that may neither go on nor be retried, because a note or a chat that it read is now private or
/// gone.
pub fn refuse_barred(session: &Session, cid: RunId) -> Result<()> {
    refresh_for(session, cid)?;
    if !session.store.is_barred(cid)? {
        return Ok(());
    }
    let message = format!(
        "run {} read a note or a chat that is now private or gone",
        cid.short()
    );
    Err(Error::usage(message).hint("start a new run"))
}

/// Whether an agent may carry on the conversation of `earlier`. If so, its tree inherits the sources that `earlier`
/// read.
pub fn may_remember(permit: &Permit, earlier: &Run) -> Result<bool> {
    let session = permit.tree().recorder.session;
    if session.store.uses_journal(earlier.cid)? {
        refresh_for(session, earlier.cid)?;
    } else {
        // The conversation may quote a note. It has read none, so a fault of the journal must not stop it.
        let journal = session.journal()?;
        let _ = sql::waiting_at_most(limits::BUSY_JOURNAL_WAIT, || journal.refresh(session));
    }
    if session.store.withholds_text_of(earlier.cid)? {
        return Ok(false);
    }
    if session.store.uses_journal(earlier.cid)? {
        session.store.note_journal_use(cid_of(permit))?;
        let mut sources = session.store.sources_of(earlier.cid)?;
        // The agent's card is made from those notes too, but is not about their days.
        sources.retain(|source| !source.starts_with("days:"));
        session.store.write(Durability::Normal, |tx| {
            tx.add_sources(cid_of(permit), &sources)
        })?;
    }
    Ok(true)
}

fn refresh_for(session: &Session, cid: RunId) -> Result<()> {
    if !session.store.uses_journal(cid)? {
        return Ok(());
    }
    // The fault is this tree's alone. A worker would take a storage error for the graph's, and stop claiming jobs.
    session.journal()?.refresh(session).map_err(|error| {
        let message = format!("run {} uses the journal: {}", cid.short(), error.message);
        Error::failed(message).maybe_hint(error.hint)
    })
}

fn cid_of(permit: &Permit) -> RunId {
    permit.run().cid
}

fn tell(permit: &Permit, remark: QueryNotice) {
    let line = match remark {
        QueryNotice::Progress(text) => format!("{text}\n"),
        QueryNotice::PrivacyWarning(warning) => {
            // Remote callers get the hint, and the rule's own words may be private.
            let hint = "a rule of privacy seems not to work: see `tools validate`";
            permit.update(|run| run.hint = Some(hint.into()));
            format!(
                "warning: {}; {}\n",
                warning.message,
                warning.hint.unwrap_or_default()
            )
        }
        QueryNotice::Degraded(text) => {
            permit.update(|run| run.hint = Some(text.clone()));
            format!("warning: {text}\n")
        }
    };
    permit.frontend().send(Update::Output {
        stream: Stream::Stderr,
        bytes: line.as_bytes(),
    });
}
