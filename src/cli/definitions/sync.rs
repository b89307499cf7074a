//! `tools sync`.

use serde_json::{Value, json};

use crate::cli::ui::{format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Kind, Problem, SyncChange, Word};
use crate::error::Result;
use crate::journal::Journal;
use crate::workspace::include::Relist;
use crate::workspace::validate::Files;
use crate::workspace::{self, Session, scaffold};

#[derive(clap::Args)]
pub struct SyncArgs {
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl SyncArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = context.workspace()?;
        let (updatable, held_back): (Vec<_>, Vec<_>) = workspace::outdated(&workspace.root)
            .into_iter()
            .partition(|copy| !copy.status.user_modified);
        let session = if self.dry_run {
            Session::peek(workspace.clone())?
        } else {
            context.session()?.clone()
        };
        let included = session.included(Relist::All)?;
        let differences = if self.dry_run {
            session.preview_sync(&included)?
        } else {
            for copy in &updatable {
                scaffold::add_with_callees(&workspace.root, copy.newly_called.clone())?;
                copy.update(&workspace.root)?;
            }
            session.sync_with(Kind::ALL, &included)?
        };
        let problems = Files::with(&workspace.root, included)
            .check(&context.surroundings, Journal::schema, |_| true)?
            .problems;

        let of = |change| {
            differences
                .iter()
                .filter(|difference| difference.change == change)
                .collect::<Vec<_>>()
        };
        let named = |copies: &[workspace::Outdated]| -> Value {
            copies
                .iter()
                .map(|copy| json!({"kind": copy.builtin.kind(), "name": copy.name, "file": copy.file}))
                .collect()
        };
        let added = of(SyncChange::Added);
        let changed = of(SyncChange::Changed);
        let removed = of(SyncChange::Removed);
        let document = json!({
            "dry_run": self.dry_run, "added": added, "changed": changed, "removed": removed,
            "updated": named(&updatable), "update_available": named(&held_back), "problems": problems,
        });

        context.present(&document, |_| {
            let verb = if self.dry_run {
                "would update"
            } else {
                "updated"
            };
            for copy in &updatable {
                out::line(format_args!(
                    "{verb} the built-in {} to version {}",
                    copy.name,
                    copy.builtin.version()
                ));
            }
            for difference in &differences {
                out::line(format_args!(
                    "{:7} {} {} ({})",
                    difference.change,
                    difference.kind,
                    difference.name,
                    safe(&difference.file)
                ));
            }
            for copy in &held_back {
                print_held_back(copy);
            }
            for problem in &problems {
                out::stderr_line(format::problem(problem));
            }
            let note = if self.dry_run {
                " (dry run: nothing was written)"
            } else {
                ""
            };
            out::line(format_args!(
                "{} added, {} changed, {} removed{note}",
                added.len(),
                changed.len(),
                removed.len()
            ));
        })?;
        Ok(CliExit::success_if(!problems.iter().any(Problem::is_error)))
    }
}

fn print_held_back(copy: &workspace::Outdated) {
    let name = &copy.name;
    out::line(format_args!(
        "update available for {name}, which you have changed: `tools reset {name}` takes it and keeps a copy of yours"
    ));
}
