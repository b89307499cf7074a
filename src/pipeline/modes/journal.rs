//! A run's SQL on the journal: its searches, what it has read, and the cards that it writes.

use crate::domain::Stream;
use crate::error::Result;
use crate::journal::{Journal, Question, Source, Surroundings};
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::searching::{self, Remark};
use crate::sql::{Outcome, Script};

pub fn run(permit: &Permit, journal: &Journal, script: &Script) -> Result<Outcome> {
    let (workspace, cid) = (permit.workspace(), permit.update(|run| run.cid));
    let sources = || {
        Ok(permit
            .store()
            .sources_of(cid)?
            .iter()
            .filter_map(|source| Source::parse(source))
            .collect())
    };
    let search = |question: &Question| {
        searching::search(permit, journal, question, &|remark| tell(permit, remark))
    };
    let (outcome, used) = journal.run(
        script,
        &Surroundings {
            sources: &sources,
            search: &search,
        },
    )?;
    if !used.is_empty() {
        permit
            .store()
            .add_sources(cid, &used.iter().map(Source::to_string).collect::<Vec<_>>())?;
    }
    // The card is safe in the journal, and its file is tried again with the next one.
    if let Some(folder) = workspace.cards_dir().filter(|_| outcome.card_id.is_some())
        && let Err(error) = journal.export_cards(&folder, workspace.notes_dir().as_deref())
    {
        tell(
            permit,
            Remark::Shortfall(format!(
                "the card is not in cards_dir yet: {}",
                error.message
            )),
        );
    }
    Ok(outcome)
}

fn tell(permit: &Permit, remark: Remark) {
    let line = match remark {
        Remark::Progress(text) => format!("{text}\n"),
        Remark::Shortfall(text) => {
            permit.update(|run| run.hint = Some(text.clone()));
            format!("warning: {text}\n")
        }
    };
    permit.frontend().send(Update::Output {
        stream: Stream::Stderr,
        bytes: line.as_bytes(),
    });
}
