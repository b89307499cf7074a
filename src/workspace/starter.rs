//! The first text of a new definition.

use std::path::Path;

use super::editor_schema::{self, SchemaSubject};
use super::validate::Files;
use crate::domain::{Kind, Mode, Name};
use crate::error::{Error, Result};
use crate::text;

/// Beside the definitions, so that a fresh clone has it; hidden, so that it is not taken for one.
const SCHEMA_FILE: &str = ".schema.json";
/// Stands in a starter for a tool that exists in the workspace.
const SOME_TOOL: &str = "SOME_TOOL";

pub enum Starter {
    Tool(Mode),
    Trigger { invokes: Option<Name> },
}

impl Starter {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Tool(_) => Kind::Tool,
            Self::Trigger { .. } => Kind::Trigger,
        }
    }

    fn text(&self) -> &'static str {
        match self {
            Self::Tool(Mode::Query) => include_str!("starters/query.yaml"),
            Self::Tool(Mode::Command) => include_str!("starters/command.yaml"),
            Self::Tool(Mode::Steps) => include_str!("starters/steps.yaml"),
            Self::Tool(Mode::Transform) => include_str!("starters/transform.yaml"),
            Self::Tool(Mode::Agent) => include_str!("starters/agent.yaml"),
            Self::Tool(Mode::Mcp) => include_str!("starters/mcp.yaml"),
            Self::Tool(Mode::Http) => include_str!("starters/http.yaml"),
            Self::Tool(Mode::Ops) => include_str!("starters/ops.yaml"),
            Self::Trigger { .. } => include_str!("starters/trigger.yaml"),
        }
    }

    /// Writes the file, and the schema that its first line points an editor to. Gives the file's name.
    pub fn write(&self, root: &Path, name: &Name) -> Result<String> {
        let (kind, files) = (self.kind(), Files::read(root));
        let file = format!("{}/{name}.yaml", kind.folder());
        let defined = files
            .defined()
            .into_iter()
            .find(|it| it.kind == kind && it.name == *name)
            .map(|it| it.file);
        if let Some(taken) = defined.or_else(|| {
            root.join(&file)
                .symlink_metadata()
                .is_ok()
                .then(|| file.clone())
        }) {
            return Err(
                Error::usage(format!("the name {name} is taken: {taken} exists already"))
                    .hint(format!("`tools edit {name}` opens it")),
            );
        }
        let chosen = if let Self::Trigger { invokes } = self {
            invokes.clone()
        } else {
            None
        };
        let simple = || {
            files.tools().find(|tool| {
                tool.risk.only_reads()
                    && tool.callees().is_empty()
                    && tool.parameters().iter().all(|p| !p.required)
            })
        };
        // A trigger starts disabled. Steps would run whatever they name as soon as they are tried.
        let any = || files.tools().next().filter(|_| kind == Kind::Trigger);
        let some_tool = chosen.or_else(|| simple().or_else(any).map(|tool| tool.name.clone()));
        let body = self.text().replace(
            SOME_TOOL,
            some_tool.as_ref().map_or("some-tool", Name::as_str),
        );

        let schema = editor_schema::of(if kind == Kind::Tool {
            SchemaSubject::Tool
        } else {
            SchemaSubject::Trigger
        });
        text::write_atomically(
            &root.join(kind.folder()).join(SCHEMA_FILE),
            &format!("{schema:#}\n"),
        )?;
        let head = format!("# yaml-language-server: $schema=./{SCHEMA_FILE}\nname: {name}\n");
        text::write_atomically(&root.join(&file), &(head + &body)).map(|()| file)
    }
}
