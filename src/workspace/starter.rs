//! The first text of a new definition.

use std::path::Path;

use super::editor_schema::{self, SchemaSubject};
use super::validate::Files;
use crate::domain::{Kind, Mode, Name};
use crate::error::{Error, Result};
use crate::text;

/// The schema for editors. It lies beside the definitions, so that a fresh clone has it, and is hidden, so that it is
/// not read as one.
const SCHEMA_FILE: &str = ".schema.json";
/// The placeholder in a starter for a tool that exists in the workspace.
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

    /// Writes the file, and the schema that its first line points an editor to. Returns the file's name.
    pub fn write(&self, root: &Path, name: &Name) -> Result<String> {
        let kind = self.kind();
        let files = Files::read(root);
        let file = format!("{}/{name}.yaml", kind.folder());
        let taken = |file: &str| {
            Error::usage(format!("the name {name} is taken: {file} exists already"))
                .hint(format!("`tools edit {name}` opens it"))
        };
        for defined in files.defined() {
            if defined.kind == kind && defined.name == *name {
                return Err(taken(&defined.file));
            }
        }
        if root.join(&file).symlink_metadata().is_ok() {
            return Err(taken(&file));
        }

        let schema = editor_schema::of(match kind {
            Kind::Tool => SchemaSubject::Tool,
            Kind::Trigger => SchemaSubject::Trigger,
        });
        text::write_atomically(
            &root.join(kind.folder()).join(SCHEMA_FILE),
            &format!("{schema:#}\n"),
        )?;

        let some_tool = self.tool_to_name(&files).map_or("some-tool", Name::as_str);
        let head = format!("# yaml-language-server: $schema=./{SCHEMA_FILE}\nname: {name}\n");
        let body = self.text().replace(SOME_TOOL, some_tool);
        text::write_atomically(&root.join(&file), &(head + &body))?;
        Ok(file)
    }

    /// The tool that takes the place of `SOME_TOOL`: the one that the user chose, or else a harmless one.
    fn tool_to_name<'a>(&'a self, files: &'a Files) -> Option<&'a Name> {
        if let Self::Trigger {
            invokes: Some(chosen),
        } = self
        {
            return Some(chosen);
        }
        let harmless = files.tools().find(|tool| {
            tool.risk.only_reads()
                && tool.callees().is_empty()
                && tool
                    .parameters()
                    .iter()
                    .all(|parameter| !parameter.required)
        });
        let tool = match self.kind() {
            // A new trigger is disabled, so it may name any tool. Steps would run theirs as soon as they are tried.
            Kind::Trigger => harmless.or_else(|| files.tools().next()),
            Kind::Tool => harmless,
        };
        Some(&tool?.name)
    }
}
