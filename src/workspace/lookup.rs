//! Looks up a tool or a trigger by name, syncing only as many files as it takes to be sure of the answer.

use super::builtin::{self, Builtin};
use super::include::Relist;
use super::{Session, broken};
use crate::domain::{Kind, Name, Tool, Trigger, suggest};
use crate::error::{Error, Result};
use crate::store::DefinitionEntry;

/// What to do about a definition whose file has an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenBroken {
    /// Fail, since someone is there to see the problem.
    #[default]
    Refuse,
    /// Use the last good version, so that a half-finished edit does not cost a night's run.
    UseLastGood,
}

impl Session {
    /// A tool as its file has it now. Only that file is looked at, unless it has changed, the tool is unknown, or the
    /// tool depends on other files.
    pub fn tool(&self, name: &Name, when_broken: WhenBroken) -> Result<DefinitionEntry<Tool>> {
        if let Some(entry) = self.unchanged_tool(name)? {
            return Ok(entry);
        }
        self.sync_for(name)?;
        self.usable(Kind::Tool, name, self.store.tool(name)?, when_broken)
    }

    /// Like `tool`, for a name that a person typed.
    pub fn tool_or_alias(
        &self,
        typed: &Name,
        when_broken: WhenBroken,
    ) -> Result<DefinitionEntry<Tool>> {
        if let Some(entry) = self.unchanged_tool(typed)? {
            return Ok(entry);
        }
        // A new tool of that name wins, and is most likely in the file of that name.
        let own_file = self
            .workspace
            .root
            .join(Kind::Tool.folder())
            .join(format!("{typed}.yaml"));
        if let [name] = &self.aliased(typed)?[..]
            && !own_file.exists()
            && let Some(entry) = self.unchanged_tool(name)?
        {
            return Ok(entry);
        }
        self.sync_for(typed)?;
        let aliased = self.aliased(typed)?;
        if let [first, second, ..] = &aliased[..] {
            return Err(
                Error::broken(format!("{typed} is an alias of both {first} and {second}"))
                    .hint("use the full name, and remove one of the aliases"),
            );
        }
        let name = aliased.first().unwrap_or(typed);
        self.usable(Kind::Tool, name, self.store.tool(name)?, when_broken)
    }

    pub fn trigger(
        &self,
        name: &Name,
        when_broken: WhenBroken,
    ) -> Result<DefinitionEntry<Trigger>> {
        self.sync_kinds(&[Kind::Trigger])?;
        self.usable(Kind::Trigger, name, self.store.trigger(name)?, when_broken)
    }

    /// A removed tool keeps its history, so a name is unknown only if it has neither a file nor a run.
    pub fn check_is_known(&self, name: &Name) -> Result<()> {
        if self.store.run_count(name)? > 0 {
            return Ok(());
        }
        self.sync()?;
        let trigger = self.store.trigger(name)?;
        let is_defined = self.store.tool(name)?.is_some()
            || trigger.is_some_and(|entry| entry.definition.is_check_in())
            || !self.store.problems_of(Kind::Tool, name)?.is_empty();
        if is_defined {
            Ok(())
        } else {
            Err(self.unknown(Kind::Tool, name)?)
        }
    }

    /// Syncs the tools before a look-up of `name`. If that is unknown or broken, a task file that could not be listed
    /// is tried again.
    fn sync_for(&self, name: &Name) -> Result<()> {
        if self.is_synced {
            return Ok(());
        }
        let is_sound = self.workspace.settings.include.is_empty()
            || (self.store.definition_file(Kind::Tool, name)?.is_some()
                && self.store.problems_of(Kind::Tool, name)?.is_empty());
        let relist = if is_sound {
            Relist::Changed
        } else {
            self.relist_failed()
        };
        self.sync_with(&[Kind::Tool], &self.included(relist)?)?;
        Ok(())
    }

    /// The tools that have this alias. There are none while a tool, even a broken one, has the alias for its name.
    fn aliased(&self, alias: &Name) -> Result<Vec<Name>> {
        if self.is_tool_name(alias)? {
            Ok(Vec::new())
        } else {
            self.store.aliased(alias)
        }
    }

    pub(super) fn is_tool_name(&self, name: &Name) -> Result<bool> {
        Ok(self.store.definition_file(Kind::Tool, name)?.is_some()
            || !self.store.problems_of(Kind::Tool, name)?.is_empty())
    }

    /// The stored tool, if one look at its file shows that it is sound and up to date.
    fn unchanged_tool(&self, name: &Name) -> Result<Option<DefinitionEntry<Tool>>> {
        if let Some(entry) = self.store.tool(name).ok().flatten()
            && !entry.definition.depends_on_other_files()
            && (self.is_synced || self.is_current(&entry.file)?)
            && self.store.problems_of(Kind::Tool, name)?.is_empty()
        {
            return Ok(Some(entry));
        }
        Ok(None)
    }

    fn usable<T>(
        &self,
        kind: Kind,
        name: &Name,
        entry: Option<T>,
        when_broken: WhenBroken,
    ) -> Result<T> {
        let error = broken(
            &format!("the {kind} {name} is broken"),
            &self.store.problems_of(kind, name)?,
        );
        match (entry, error) {
            (Some(entry), None) => Ok(entry),
            (Some(entry), Some(_)) if when_broken == WhenBroken::UseLastGood => Ok(entry),
            (_, Some(error)) => Err(error),
            (None, None) => Err(self.unknown(kind, name)?),
        }
    }

    /// The error for a name that nothing defines, with the best hint that can be found.
    pub fn unknown(&self, kind: Kind, name: &Name) -> Result<Error> {
        let files = self.store.definition_files(kind)?;
        let error = Error::not_found(format!("there is no {kind} named {name}"));
        let owner = match kind {
            Kind::Tool => self.store.aliased(name)?.pop(),
            Kind::Trigger => None,
        };
        let suggestion = match owner {
            Some(owner) => Some(format!("it is an alias: use the name {owner} here")),
            None => {
                suggest::did_you_mean(name.as_str(), files.iter().map(|(name, _)| name.as_str()))
                    .or_else(|| builtin::find(kind, name).map(Builtin::how_to_add))
            }
        };
        let problems = self.store.problems(kind)?;
        if let Some(suggestion) = suggestion {
            return Ok(error.hint(suggestion));
        }

        let hint = match problems.first() {
            // `validate` does not ask every runner, so it may not show a task file's problem.
            Some(problem) if !problem.file.contains(kind.folder()) => {
                format!("it may be in {}: {}", problem.file, problem.message)
            }
            Some(problem) => format!(
                "it may be in {}, which is broken: see `tools validate`",
                problem.file
            ),
            None if kind == Kind::Tool => "`tools list` shows what there is".to_owned(),
            None => "`tools triggers list` shows what there is".to_owned(),
        };
        Ok(error.hint(hint))
    }
}
