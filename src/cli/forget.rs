//! `tools note forget` and `tools chat forget`.

use std::collections::BTreeSet;

use serde_json::json;

use super::ui::{out, prompt, safe};
use super::{Context, Exit};
use crate::error::{Error, Result};
use crate::journal::{Journal, Reach, Source};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The id, or the start of it
    id: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn execute(
        self,
        context: &Context,
        find: fn(&Journal, &str) -> Result<Source>,
    ) -> Result<Exit> {
        let session = context.session()?;
        let journal = context.journal()?;
        journal.refresh(session)?;
        let source = find(journal, &self.id)?;
        let reach = journal.reach_of_forgetting(session, &source)?;
        let name = source.to_string().replacen(':', " ", 1);
        let lines = describe(&name, &source, &reach);
        lines.iter().for_each(|line| {
            if context.json() {
                out::aside(safe(line))
            } else {
                out::line(safe(line))
            }
        });
        let is_agreed = self.yes
            || (prompt::is_possible() && prompt::agrees("Erase it for good?", context.stop()?)?);
        if !is_agreed {
            return Err(Error::denied("nothing was erased").hint("give --yes to erase it"));
        }
        journal.forget(session, &source)?;
        for run in &reach.runs {
            if session.store.awaits_erasure(run.cid)? {
                let message = format!(
                    "the {name} is gone, but run {}, which holds its text, is still going",
                    run.run_id.short()
                );
                return Err(Error::failed(message).hint(
                    "its record is erased at the journal's first use after it ends; `tools note list` will do",
                ));
            }
        }
        let mut report = json!(reach);
        report["forgotten"] = source.to_string().into();
        context.present(&report, |_| out::line(safe(&format!("Forgot the {name}."))))
    }
}

fn describe(name: &str, source: &Source, reach: &Reach) -> Vec<String> {
    let mut lines = vec![
        "This erases:".to_owned(),
        format!("  the {name}, with its earlier texts and its index entries"),
    ];
    let cards: BTreeSet<&String> = reach.cards.iter().map(|(id, _)| id).collect();
    lines.extend(
        cards
            .iter()
            .map(|id| format!("  the card {id}, as far as it was made from it")),
    );
    if !reach.runs.is_empty() {
        lines.push(format!(
            "  the inputs, outputs, logs and transcripts of {}:",
            text::count(reach.runs.len(), "run")
        ));
    }
    lines.extend(reach.runs.iter().map(|run| {
        let when = if run.status().is_final() {
            ""
        } else {
            ", once it has ended"
        };
        format!(
            "    {} {} ({}){when}",
            run.run_id.short(),
            run.tool_name,
            run.status()
        )
    }));
    if !reach.quoting_events.is_empty() {
        let events = text::count(reach.quoting_events.len(), "waiting event");
        lines.push(format!("  {events} with a quotation of it, once handled"));
    }
    lines.extend(
        reach
            .files
            .iter()
            .map(|file| format!("  {}", file.display())),
    );
    lines.push("It cannot reach:".into());
    match source {
        Source::Note(id) => lines.extend(
            id.strip_prefix("file:")
                .map(|file| format!("  {file} in your vault, which will not be mirrored again")),
        ),
        _ => lines
            .push("  the export that it came from, though it will not be imported again".into()),
    }
    let present = reach
        .card_files
        .iter()
        .filter_map(|file| std::fs::canonicalize(file).ok());
    lines.extend(present.map(|file| format!("  {}", file.display())));
    lines.extend(
        [
            "  backups",
            "  what a model, an embedding service or a client was already sent",
        ]
        .map(String::from),
    );
    lines
}
