//! A tool can have a command's name, and whoever types `tools backup` may well have meant their tool.

use super::Context;
use super::ui::out;
use crate::domain::{Kind, Name};
use crate::workspace;

/// What these print is read by cron or a shell rather than by a person, or they are the way to the tool.
const SILENT: [&str; 3] = ["run", "tick", "completions"];

/// The command that was typed, until the user has been told of a tool with its name.
pub struct Namesake(Option<Name>);

impl Namesake {
    pub fn of_command(command: Option<&str>) -> Self {
        Self(
            command
                .filter(|name| !SILENT.contains(name))
                .and_then(|name| Name::parse(name).ok()),
        )
    }

    /// Before the command, which may never end. It reads one file, and opens no state.
    pub fn look_in_its_file(&mut self, context: &Context) {
        self.tell_if(|name| {
            context
                .root()
                .is_ok_and(|root| workspace::has_own_file(&root, name))
        });
    }

    /// After a command that has opened the graph, which knows aliases and tools in other files.
    pub fn look_in_the_graph(&mut self, context: &Context) {
        let Some(store) = context.opened_session().map(|session| &session.store) else {
            return;
        };
        self.tell_if(|name| {
            store
                .home_of(Kind::Tool, name)
                .is_ok_and(|home| home.is_some())
                || store.aliased(name).is_ok_and(|tools| !tools.is_empty())
        });
    }

    fn tell_if(&mut self, is_a_tool: impl FnOnce(&Name) -> bool) {
        if let Some(name) = self.0.take_if(|name| is_a_tool(name)) {
            out::hint(&format!(
                "`tools {name}` is a built-in command; your tool is `tools run {name}`"
            ));
        }
    }
}
