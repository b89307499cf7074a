//! `tools init`.

use std::path::Path;

use serde_json::json;

use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::error::Result;
use crate::text;
use crate::workspace::scaffold;

#[derive(clap::Args)]
pub struct InitArgs {
    /// Leave out the built-in tools and triggers, which are for a journal
    #[arg(long)]
    empty: bool,
}

impl InitArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let chosen = context.directory().unwrap_or(Path::new("."));
        let root = context.surroundings.absolute(chosen)?;
        let made = scaffold::init(
            &root,
            &context.surroundings,
            !self.empty,
            crate::journal::has_daily_notes,
        )?;
        let included: Vec<&str> = made
            .included
            .iter()
            .map(|include| include.path.as_str())
            .collect();
        context.present(
            &json!({"workspace": root, "created": made.files, "notes_dir": made.notes_dir, "included": included}),
            |_| {
                if made.files.is_empty() && included.is_empty() {
                    return out::line(format_args!(
                        "{} is a workspace already; nothing was changed",
                        root.display()
                    ));
                }
                if !made.files.is_empty() {
                    out::line(format_args!(
                        "made a workspace in {} ({})",
                        root.display(),
                        text::count(made.files.len(), "file")
                    ));
                }
                if !included.is_empty() {
                    out::line(format_args!(
                        "found {}, so tools.yaml has an `include`; `tools list` shows the tasks",
                        safe(&included.join(", "))
                    ));
                }
                for include in &made.included {
                    if let Some(namespace) = &include.namespace {
                        out::line(format_args!(
                            "the tasks of {} are named {namespace}.NAME, since a name would clash",
                            safe(&include.path)
                        ));
                    }
                }
                if let Some(folder) = &made.notes_dir {
                    out::line(format_args!(
                        "found daily notes, so tools.yaml has `notes_dir: {folder}`"
                    ));
                }
                for step in next_steps(self.empty, made.notes_dir.is_some()) { out::hint(step); }
            },
        )
    }
}

/// People come either for the journal or for their own jobs, and may not know of the other use.
fn next_steps(is_empty: bool, has_notes: bool) -> Vec<&'static str> {
    let own_jobs = "for your own jobs: `tools new NAME` starts a tool, and `tools cron import` brings in your crontab";
    if is_empty {
        return vec![
            own_jobs,
            "for a journal: `tools init` adds the built-in tools that reflect on notes",
        ];
    }
    let journal = if has_notes {
        "for a journal: `tools run process-day --date DAY`, on a day that has a note"
    } else {
        "for a journal: `tools note add \"Hello\"`, then `tools run process-day --date today`"
    };
    vec![
        journal,
        own_jobs,
        "`tools init --empty` starts a workspace without the journal's tools",
    ]
}
