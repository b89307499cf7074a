use std::path::{Path, PathBuf};

use serde_json::json;

use super::ui::out;
use super::{Context, Exit};
use crate::error::{Context as _, Result};
use crate::text;
use crate::workspace::scaffold;

#[derive(clap::Args)]
pub struct Args {
    /// Leave out the built-in tools and triggers
    #[arg(long)]
    empty: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let chosen = context.directory().unwrap_or(Path::new("."));
        let root: PathBuf =
            std::path::absolute(chosen).context(|| format!("cannot find {}", chosen.display()))?;
        let made = scaffold::init(&root, !self.empty)?;
        context.present(&json!({"workspace": root, "created": made.files, "notes_dir": made.notes_dir}), |_| {
            if made.files.is_empty() {
                return out::line(format_args!("{} is a workspace already; nothing was changed", root.display()));
            }
            out::line(format_args!("made a workspace in {} ({})", root.display(), text::count(made.files.len(), "file")));
            if let Some(folder) = &made.notes_dir {
                out::line(format_args!("found daily notes, so tools.yaml has `notes_dir: {folder}`"));
            }
            out::hint(match (self.empty, &made.notes_dir) {
                (true, _) => "`tools new NAME` starts a tool",
                (false, Some(_)) => "try `tools run process-day --date DAY` on a day that has a note; `tools list` shows the rest",
                (false, None) => "try `tools note add \"Hello\"`, then `tools run process-day --date today`; `tools list` shows the rest",
            });
        })
    }
}
