//! `tools prune`.

use serde_json::json;

use crate::cli::ui::out;
use crate::cli::{CliContext, CliExit};
use crate::domain::Name;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::workspace::Session;
use crate::{pipeline, text};

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Only the runs of this tool
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// Remove runs that ended before this age, day or time: 90d, 2026-01-01. Default: the `retention` setting
    #[arg(
        long,
        visible_alias = "before",
        value_name = "WHEN",
        allow_hyphen_values = true
    )]
    older_than: Option<String>,
    /// Keep at least this many of each tool's newest runs
    #[arg(long, value_name = "COUNT")]
    keep: Option<u32>,
    /// Also rewrite the database, as small as it can be. Other runs wait meanwhile
    #[arg(long)]
    compact: bool,
    /// Say how many would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl PruneArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        let session = open(context)?;
        if let Some(name) = &mut self.name {
            *name = session.nearest_tool(name, context.directory())?;
        }
        let store = &session.store;
        let workspace = &session.workspace;
        if let Some(name) = &self.name {
            session.check_is_known(name)?;
        }
        let prunable = |before| store.prunable(before, self.keep.unwrap_or(0), self.name.as_ref());
        let older_than = workspace.past_time("--older-than", self.older_than.as_deref())?;
        let roots = match (older_than, self.keep, workspace.settings.retention) {
            (Some(time), ..) => prunable(Some(time))?,
            (None, Some(_), _) => prunable(None)?,
            (None, None, Some(retention)) => prunable(Some(context.now() - retention.delta()))?,
            (None, None, None) if self.compact => Vec::new(),
            (None, None, None) => {
                let hint = "add --older-than 90d or --keep 100, or set `retention` in tools.yaml";
                return Err(
                    Error::usage("nothing says which runs to remove, so all are kept").hint(hint),
                );
            }
        };

        if !self.dry_run && !roots.is_empty() {
            store.prune(&roots)?;
            pipeline::recover(session)?;
        }
        if !self.dry_run && self.compact {
            store.rewrite()?;
        }
        context.present(
            &json!({"removed": roots.len(), "dry_run": self.dry_run}),
            |_| {
                let verb = if self.dry_run {
                    "would remove"
                } else {
                    "removed"
                };
                out::line(format_args!(
                    "{verb} {}, with their calls and logs",
                    text::count(roots.len(), "run")
                ));
            },
        )
    }
}

/// Opening and recovering may write, and a full disk must not stop the command that frees it.
fn open(context: &CliContext) -> Result<&Session> {
    let session = match context.unrecovered_session() {
        Err(_) if Store::release_reserve(&context.workspace()?.state_dir) => {
            context.unrecovered_session()?
        }
        opened => opened?,
    };
    // If the recovery fails, it is tried again once pruning has made room.
    let _ = pipeline::recover(session);
    Ok(session)
}
