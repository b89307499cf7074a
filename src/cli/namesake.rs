//! A tool can have a command's name, and whoever types `tools backup` may well have meant their tool.

use super::ui::out;
use super::{CliContext, shorthand};
use crate::domain::{Kind, Name};
use crate::error::Result;
use crate::workspace::{self, Session};

/// What these print is read by cron or a shell rather than by a person, or they are the way to the tool.
const SILENT: [&str; 3] = ["run", "tick", "completions"];

/// The command that was typed, until the user has been told of a tool with its name.
pub struct ShadowedToolHint(Option<Name>);

impl ShadowedToolHint {
    pub fn of_command(command: Option<&str>) -> Self {
        Self(
            command
                .filter(|name| shorthand::is_command(name) && !SILENT.contains(name))
                .and_then(|name| Name::parse(name).ok()),
        )
    }

    /// Before the command, which may never end. It reads one file, and opens no state.
    pub fn look_in_its_file(&mut self, context: &CliContext) {
        self.tell_if(|name| {
            context
                .root()
                .is_ok_and(|root| workspace::has_own_file(&root, name))
        });
    }

    /// After the command. The graph knows aliases and tools in other files, and without it the files are read.
    pub fn look_everywhere(&mut self, context: &CliContext) {
        let Some(session) = context.opened_session() else {
            return self.tell_if(|name| {
                // A second reading of every file would slow `validate` down by half.
                name.as_str() != "validate"
                    && (context
                        .root()
                        .is_ok_and(|root| workspace::is_in_a_file(&root, name))
                        || is_included(context, name).unwrap_or(false))
            });
        };
        self.tell_if(|name| is_in_graph(context, session, name));
    }

    fn tell_if(&mut self, is_a_tool: impl FnOnce(&Name) -> bool) {
        if let Some(name) = self.0.take_if(|name| is_a_tool(name)) {
            out::hint(&format!(
                "`tools {name}` is a built-in command; your tool is `tools run {name}`"
            ));
        }
    }
}

/// As the graph last had it: no runner is asked for the sake of a hint.
fn is_included(context: &CliContext, name: &Name) -> Result<bool> {
    let workspace = context.workspace()?;
    if workspace.settings.include.is_empty() {
        return Ok(false);
    }
    Ok(is_in_graph(context, &Session::peek(workspace)?, name))
}

fn is_in_graph(context: &CliContext, session: &Session, typed: &Name) -> bool {
    let namespaces = session.workspace.namespaces_here(context.directory());
    let near = namespaces.iter().flat_map(|it| typed.within(it));
    let store = &session.store;
    near.chain([typed.clone()]).any(|name| {
        matches!(store.home_of(Kind::Tool, &name), Ok(Some(_)))
            || store.aliased(&name).is_ok_and(|tools| !tools.is_empty())
    })
}
