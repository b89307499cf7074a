//! `tools cron`.

mod import;

use serde_json::json;

use crate::cli::ui::table::print_fields;
use crate::cli::ui::{format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::error::Result;
use crate::schedule::crontab::{self, Edit};
use crate::schedule::shell_only_variables;
use crate::workspace::{DOTENV_FILE, Session, Workspace};

#[derive(clap::Subcommand)]
pub enum CronCommand {
    /// Have cron call `tools tick` for this workspace each minute
    Install(CrontabArgs),
    /// Remove this workspace's entry
    Uninstall(CrontabArgs),
    /// Say whether the entry is there, and whether ticks are arriving
    Status {
        /// Exit 1 unless ticks are arriving, for a monitor
        #[arg(long)]
        check: bool,
    },
    /// Turn a crontab's jobs into tools and triggers
    Import(import::CronImportArgs),
}

#[derive(clap::Args)]
pub struct CrontabArgs {
    /// Use a file in /etc/cron.d instead of your crontab. It runs as the workspace's owner
    #[arg(long)]
    system: bool,
    /// Print the crontab as it would be, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl CronCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = &context.workspace()?;
        match self {
            Self::Install(target) => {
                let edit = Edit::install(workspace, target.system)?;
                warn_of_environment(workspace)?;
                // Slots count from now, not from the first tick.
                if !target.dry_run && crontab::is_own(workspace) {
                    context.synced()?;
                }
                target.apply(
                    context,
                    workspace,
                    &edit,
                    ["Installed the entry in", "The entry is already in"],
                )
            }
            Self::Uninstall(target) => {
                let edit = Edit::uninstall(workspace, target.system)?;
                if edit.changes_anything() && edit.text().contains(crontab::RETIRED) {
                    out::warning(
                        "jobs that `cron import` took over stay commented out, so cron will not run them",
                    );
                    out::hint(&format!(
                        "keep `tools daemon` running, or remove `{}` from their lines and disable their triggers",
                        crontab::RETIRED.trim_end()
                    ));
                }
                target.apply(
                    context,
                    workspace,
                    &edit,
                    [
                        "Removed the entry from",
                        "There is no entry for this workspace in",
                    ],
                )
            }
            Self::Status { check } => status(context, workspace, check),
            Self::Import(args) => args.execute(context),
        }
    }
}

impl CrontabArgs {
    fn apply(
        &self,
        context: &CliContext,
        workspace: &Workspace,
        edit: &Edit,
        [done, needless]: [&str; 2],
    ) -> Result<CliExit> {
        let backup = if self.dry_run {
            None
        } else {
            edit.apply(workspace)?
        };
        let entry = edit.entry(workspace)?;
        let document = json!({
            "location": edit.location.to_string(), "changed": edit.changes_anything(), "dry_run": self.dry_run,
            "entry": entry, "backup": backup, "crontab": self.dry_run.then(|| edit.text()),
        });
        context.present(&document, |_| {
            if self.dry_run {
                out::stderr_line(format_args!("{} would be:", edit.location));
                return out::line(safe(edit.text().trim_end()));
            }
            out::line(format_args!(
                "{} {}.",
                if edit.changes_anything() {
                    done
                } else {
                    needless
                },
                edit.location
            ));
            if let Some(backup) = &backup {
                out::line(format_args!("The old text is in {}.", backup.display()));
            }
            if entry.is_some() {
                out::hint("in a minute, `tools cron status` will say whether ticks are arriving");
            }
        })
    }
}

/// Warns of variables that tools use and this shell has, but that a scheduler will lack.
pub fn warn_of_environment(workspace: &Workspace) -> Result<()> {
    let session = Session::in_memory(workspace.clone())?;
    session.sync()?;
    for (variable, tool) in shell_only_variables(&session)? {
        out::warning(&format!(
            "{tool} uses {variable}, which is set only in this shell: scheduled runs will not have it"
        ));
        out::hint(&format!(
            "put it in {DOTENV_FILE}, and have it in the tool's `secrets`"
        ));
    }
    Ok(())
}

fn status(context: &CliContext, workspace: &Workspace, check: bool) -> Result<CliExit> {
    let status = crontab::status(workspace)?;
    context.present(&status, |status| {
        let last = status
            .last_tick
            .zip(status.last_tick_source)
            .map(|(time, source)| {
                format!(
                    "{}, {} ago, from `tools {source}`",
                    format::time(time, workspace.zone),
                    format::distance(time, context.now())
                )
            });
        print_fields(&[
            (
                "installed",
                status
                    .location
                    .as_ref()
                    .map_or_else(|| "no".into(), |place| format!("yes, in {place}")),
            ),
            ("entry", safe(status.entry.as_deref().unwrap_or_default())),
            ("last tick", last.unwrap_or_else(|| "never".into())),
            (
                "ticks",
                if status.ticks_arriving {
                    "arriving"
                } else {
                    "not arriving"
                }
                .into(),
            ),
        ]);
        if let Some(advice) = &status.advice() {
            out::hint(advice);
        }
    })?;
    Ok(CliExit::success_if(!check || status.ticks_arriving))
}
