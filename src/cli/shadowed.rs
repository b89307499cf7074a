//! A tool can have a command's name, and whoever types `tools backup` may well have meant their tool.

use super::ui::out;
use super::{CliContext, shorthand};
use crate::domain::{Kind, Name};
use crate::error::Result;
use crate::workspace::{self, Session};

/// Commands that give no hint: `run` is the way to the tool, and the output of the others is read by cron or a shell.
const SILENT: [&str; 3] = ["run", "tick", "completions"];

/// Holds the name of the typed command until the user has been told of a tool with that name.
pub struct ShadowedToolHint(Option<Name>);

impl ShadowedToolHint {
    pub fn of_command(command: Option<&str>) -> Self {
        Self(
            command
                .filter(|name| shorthand::is_command(name) && !SILENT.contains(name))
                .and_then(|name| Name::parse(name).ok()),
        )
    }

    /// The check before the command, which may never end. It reads one file and opens no state.
    pub fn check_own_file(&mut self, context: &CliContext) {
        self.hint_if(|name| {
            context
                .root()
                .is_ok_and(|root| workspace::has_own_file(&root, name))
        });
    }

    /// The check after the command. It asks the graph, which knows aliases and tools in other files, or reads the files
    /// if the command opened no graph.
    pub fn check_all_definitions(&mut self, context: &CliContext) {
        let Some(session) = context.opened_session() else {
            return self.hint_if(|name| {
                // A second reading of every file would slow `validate` down by half.
                name.as_str() != "validate"
                    && (context
                        .root()
                        .is_ok_and(|root| workspace::is_in_a_file(&root, name))
                        || is_included(context, name).unwrap_or(false))
            });
        };
        self.hint_if(|name| is_in_graph(context, session, name));
    }

    fn hint_if(&mut self, is_a_tool: impl FnOnce(&Name) -> bool) {
        if let Some(name) = self.0.take_if(|name| is_a_tool(name)) {
            out::hint(&format!(
                "`tools {name}` is a built-in command; your tool is `tools run {name}`"
            ));
        }
    }
}

/// Whether the last sync found an included task of this name. A hint is not worth asking a task runner.
fn is_included(context: &CliContext, name: &Name) -> Result<bool> {
    let workspace = context.workspace()?;
    if workspace.settings.include.is_empty() {
        return Ok(false);
    }
    Ok(is_in_graph(context, &Session::peek(workspace)?, name))
}

fn is_in_graph(context: &CliContext, session: &Session, typed: &Name) -> bool {
    let namespaces = session.workspace.namespaces_here(context.directory());
    let near = namespaces
        .iter()
        .flat_map(|namespace| typed.within(namespace));
    let store = &session.store;
    near.chain([typed.clone()]).any(|name| {
        matches!(store.definition_file(Kind::Tool, &name), Ok(Some(_)))
            || store.aliased(&name).is_ok_and(|tools| !tools.is_empty())
    })
}
