//! `tools new`.

use serde_json::json;

use crate::cli::ui::out;
use crate::cli::{CliContext, CliExit};
use crate::domain::{Mode, Name};
use crate::error::Result;
use crate::workspace::include::Layout;
use crate::workspace::joined;
use crate::workspace::starter::Starter;

#[derive(clap::Args)]
pub struct NewArgs {
    /// Kebab-case, with an optional namespace: count-words, git.status
    #[arg(value_name = "NEW_NAME")]
    name: Name,
    /// The kind of tool: command, query, steps, transform, agent, mcp, http or ops
    #[arg(long, default_value = "command", conflicts_with_all = ["trigger", "invokes"])]
    mode: Mode,
    /// Make a trigger instead. It starts disabled
    #[arg(long)]
    trigger: bool,
    /// The tool that the trigger runs
    #[arg(long, value_name = "TOOL")]
    invokes: Option<Name>,
}

impl NewArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let name = &self.name;
        let is_trigger = self.trigger || self.invokes.is_some();
        let starter = if is_trigger {
            Starter::Trigger {
                invokes: self.invokes,
            }
        } else {
            Starter::Tool(self.mode)
        };
        let root = context.root()?;
        let here = context
            .directory()
            .or(context.surroundings.folder())
            .and_then(|folder| folder.canonicalize().ok());
        let layout = Layout::read(&root);
        let member = here
            .and_then(|here| layout.folder_at(&root, &here))
            .cloned()
            .unwrap_or_default();
        let full_name = member.qualified(name)?;
        let folder = &member.inclusion.folder;
        let file = joined(folder, &starter.write(&root.join(folder), name)?);
        context.present(
            &json!({"kind": starter.kind(), "name": full_name, "file": file}),
            |_| {
                out::line(format_args!("made {file}"));
                out::hint(&format!(
                    "`tools edit {name}` opens it, and `tools {} {name}` starts it",
                    if is_trigger { "enable" } else { "run" }
                ));
            },
        )
    }
}
