//! The `forget` of `tools note`, `tools chat` and `tools card`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cli::ui::{out, prompt, safe};
use crate::cli::{CliContext, CliExit};
use crate::error::{Error, Result};
use crate::journal::{Journal, JournalSource, Leftovers, WithdrawalImpact};
use crate::text;

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// The id, or the start of it
    id: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl ForgetArgs {
    pub fn execute(
        self,
        context: &CliContext,
        find: fn(&Journal, &str) -> Result<JournalSource>,
    ) -> Result<CliExit> {
        let session = context.session()?;
        let journal = context.journal()?;
        journal.refresh(session)?;
        let source = find(journal, &self.id)?;
        let (impact, left) = journal.impact_of_forgetting(session, &source)?;
        let name = source.to_string().replacen(':', " ", 1);

        let say = |line: String| {
            if context.json() {
                out::stderr_line(safe(&line))
            } else {
                out::line(safe(&line))
            }
        };
        for (heading, lines) in [
            ("This erases:", erased(&name, &source, &impact)),
            (
                "It makes these private, and leaves them for you to read or forget:",
                made_private(&left),
            ),
            ("It cannot reach:", out_of_reach(&source, &left)),
        ] {
            if !lines.is_empty() {
                say(heading.into());
            }
            for line in lines {
                say(format!("  {line}"));
            }
        }

        let is_agreed = self.yes
            || (prompt::is_possible() && prompt::agrees("Erase it for good?", context.stop()?)?);
        if !is_agreed {
            return Err(Error::denied("nothing was erased").hint("give --yes to erase it"));
        }
        journal.forget(session, &source)?;
        for run in &impact.runs {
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

        let report = json!({
            "cards": impact.derived.cards,
            "notes": impact.derived.notes,
            "runs": impact.runs.iter().map(|run| run.run_id).collect::<Vec<_>>(),
            "files": impact.files,
            "card_files": impact.card_files,
            "left": left,
            "forgotten": source.to_string(),
        });
        context.present(&report, |_| out::line(safe(&format!("Forgot the {name}."))))
    }
}

fn erased(name: &str, source: &JournalSource, impact: &WithdrawalImpact) -> Vec<String> {
    let mut lines = vec![format!(
        "the {name}, with its earlier texts and its index entries"
    )];
    let cards: BTreeSet<&String> = impact.derived.cards.iter().map(|(id, _)| id).collect();
    for id in cards {
        if *source != JournalSource::Card(id.clone()) {
            lines.push(format!("the card {id}, as far as it was made from it"));
        }
    }
    for id in &impact.derived.notes {
        lines.push(format!(
            "the note {id}, which a tool wrote and which quotes it"
        ));
    }
    if !impact.runs.is_empty() {
        let runs = text::count(impact.runs.len(), "run");
        lines.push(format!(
            "the inputs, outputs, logs and transcripts of {runs}:"
        ));
    }
    for run in &impact.runs {
        let when = if run.status().is_final() {
            ""
        } else {
            ", once it has ended"
        };
        lines.push(format!(
            "  {} {} ({}){when}",
            run.run_id.short(),
            run.tool_name,
            run.status()
        ));
    }
    if !impact.quoting_events.is_empty() {
        let events = text::count(impact.quoting_events.len(), "waiting event");
        lines.push(format!("{events} with a quotation of it, once handled"));
    }
    lines.extend(impact.files.iter().map(|file| file.display().to_string()));
    lines
}

fn made_private(left: &Leftovers) -> Vec<String> {
    let cards = left.private_cards.iter().map(|id| format!("the card {id}"));
    let notes = left.private_notes.iter().map(|id| format!("the note {id}"));
    cards.chain(notes).collect()
}

fn out_of_reach(source: &JournalSource, left: &Leftovers) -> Vec<String> {
    let mut lines = Vec::new();
    match source {
        JournalSource::Note(id) if let Some(file) = id.strip_prefix("file:") => {
            lines.push(format!(
                "{file} in your vault, which will not be mirrored again"
            ));
        }
        JournalSource::Chat(_) => {
            lines.push("the export that it came from, though it will not be imported again".into())
        }
        _ => {}
    }
    lines.extend(left.files.iter().map(|file| file.display().to_string()));
    lines.extend(
        left.backups
            .iter()
            .map(|folder| format!("the backup {}", folder.display())),
    );
    lines.push("backups that other programs made".into());
    lines.push("what a model, an embedding service or a client was already sent".into());
    lines
}
