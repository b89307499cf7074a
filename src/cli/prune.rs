use serde_json::json;

use super::ui::out;
use super::{Context, Exit, history};
use crate::domain::Name;
use crate::error::{Error, Result};
use crate::when;
use crate::{clock, text};

#[derive(clap::Args)]
pub struct Args {
    /// Only the runs of this tool
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// Remove runs that ended before this age, day or time: 90d, 2026-01-01. Default: the `retention` setting
    #[arg(long, visible_alias = "before", value_name = "WHEN", allow_hyphen_values = true)]
    older_than: Option<String>,
    /// Keep at least this many of each tool's newest runs
    #[arg(long, value_name = "COUNT")]
    keep: Option<u32>,
    /// Say how many would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let (store, workspace) = (&session.store, &session.workspace);
        self.name.iter().try_for_each(|name| history::check_is_known(session, name))?;
        let before = match (&self.older_than, self.keep, workspace.settings.retention) {
            (Some(text), ..) => Some(when::parse("--older-than", text, workspace.zone)?),
            (None, Some(_), _) => None,
            (None, None, Some(retention)) => Some(clock::now() - retention.delta()),
            (None, None, None) => {
                let hint = "add --older-than 90d or --keep 100, or set `retention` in tools.yaml";
                return Err(Error::usage("nothing says which runs to remove, so all are kept").hint(hint));
            }
        };
        let roots = store.prunable(before, self.keep.unwrap_or(0), self.name.as_ref())?;
        if !self.dry_run && store.remove_trees(&roots)? > 0 {
            // The runs are gone either way; compacting needs room for a second copy of the rest.
            store.compact().unwrap_or_else(|error| {
                out::warning(&format!("the freed space stays in the database for reuse: {error}"))
            });
        }
        context.present(&json!({"removed": roots.len(), "dry_run": self.dry_run}), |_| {
            let verb = if self.dry_run { "would remove" } else { "removed" };
            out::line(format_args!("{verb} {}, with their calls and logs", text::count(roots.len(), "run")));
        })
    }
}
