//! Names the tool or trigger that a command changes.

use std::path::Path;

use crate::cli::CliContext;
use crate::domain::{Kind, Name, Word, suggest};
use crate::error::{Error, Result};
use crate::workspace::edit::LocatedDefinition;
use crate::workspace::validate::Files;

#[derive(clap::Args)]
pub struct DefinitionArgs {
    /// A tool or a trigger
    #[arg(value_name = "NAME")]
    pub name: Name,
    /// Mean the tool, where a trigger has the same name
    #[arg(long, conflicts_with = "trigger")]
    tool: bool,
    /// Mean the trigger, where a tool has the same name
    #[arg(long)]
    trigger: bool,
}

impl DefinitionArgs {
    pub fn kinds(&self) -> &'static [Kind] {
        if self.tool {
            &[Kind::Tool]
        } else if self.trigger {
            &[Kind::Trigger]
        } else {
            Kind::ALL
        }
    }

    /// Resolves a name that was typed inside an included folder to its full name in the workspace.
    pub fn nearest(&self, context: &CliContext) -> Result<Self> {
        let mut target = Self {
            name: self.name.clone(),
            ..*self
        };
        // Broken settings must not keep a file from being edited.
        let Ok(workspace) = context.workspace() else {
            return Ok(target);
        };
        for namespace in workspace.namespaces_here(context.directory()) {
            let own = self.name.within(&namespace)?;
            let files = Files::read(&workspace.root);
            if files
                .defined()
                .iter()
                .any(|definition| definition.name == own)
                || files.may_be_unlisted(&own)
            {
                target.name = own;
                break;
            }
        }
        Ok(target)
    }

    pub fn of_kind(&self, kind: Kind) -> Self {
        Self {
            name: self.name.clone(),
            tool: kind == Kind::Tool,
            trigger: kind == Kind::Trigger,
        }
    }

    /// Reads the files themselves, so it finds a broken definition too.
    pub fn find(&self, root: &Path) -> Result<LocatedDefinition> {
        let files = Files::read(root);
        let name = &self.name;
        let defined = files.defined();
        let candidates = || {
            defined
                .iter()
                .filter(|definition| self.kinds().contains(&definition.kind))
        };
        match candidates()
            .filter(|definition| definition.name == *name)
            .collect::<Vec<_>>()[..]
        {
            [only] => LocatedDefinition::open(root, only.kind, name, &only.file),
            [] => {
                let what = if let [kind] = self.kinds() {
                    kind.as_str()
                } else {
                    "tool or trigger"
                };
                let hint = suggest::did_you_mean(
                    name.as_str(),
                    candidates().map(|definition| definition.name.as_str()),
                );
                if hint.is_none() && files.may_be_unlisted(name) {
                    let hint = format!(
                        "a task is changed in its own file, or in a document with `extends: {name}`"
                    );
                    return Err(Error::not_found(format!("no document defines {name}")).hint(hint));
                }
                Err(Error::not_found(format!("there is no {what} named {name}"))
                    .hint(hint.unwrap_or("`tools list` shows what there is".into())))
            }
            [first, .., last] if first.kind != last.kind => {
                Err(Error::usage(format!("{name} is both a tool and a trigger"))
                    .hint("add --tool or --trigger"))
            }
            [first, second, ..] => Err(Error::broken(format!(
                "{name} is defined twice: in {} and in {}",
                first.file, second.file
            ))
            .hint("remove or rename one of them by hand")),
        }
    }
}
