//! `tools note forget` and `tools chat forget`.

use std::collections::BTreeSet;

use serde_json::json;

use super::ui::{out, prompt, safe};
use super::{Context, Exit};
use crate::error::{Error, Result};
use crate::journal::{Journal, Source};
use crate::pipeline::{self, Reach};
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
        // Opened first: a vault that was never mirrored has files to forget too.
        let journal = session.journal()?;
        pipeline::heed_privacy(session)?;
        let source = find(&journal, &self.id)?;
        let reach = pipeline::reach_of_forgetting(session, &source)?;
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
        pipeline::forget(session, &source)?;
        if journal
            .withdrawals()?
            .iter()
            .any(|withdrawal| withdrawal.is_forgotten)
        {
            return Err(Error::failed(format!("the {name} is gone, but a run that read it is still going"))
                .hint("its record is erased at the journal's first use after it ends; `tools note list` will do"));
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
        format!(
            "    {} {} ({})",
            run.run_id.short(),
            run.tool_name,
            run.status
        )
    }));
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
