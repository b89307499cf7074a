//! A workspace with its databases open.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::include::Relist;
use super::supplies::Supplies;
use super::{JournalAccess, Operations, Workspace, broken};
use crate::domain::{Kind, Name, Tool, Trigger, suggest};
use crate::error::{Error, Result};
use crate::store::{Entry, Store};

/// Threads can share one, and its clones share its databases.
#[derive(Clone)]
pub struct Session {
    pub workspace: Arc<Workspace>,
    pub store: Store,
    journal: Option<Arc<dyn JournalAccess>>,
    operations: Option<&'static dyn Operations>,
    /// When it last asked again about the task files that were refused.
    pub(super) relisted_at: Arc<Mutex<Option<Instant>>>,
    /// What was fetched for webhooks, and since when it is kept.
    pub(super) recent_supplies: Arc<Mutex<Option<RecentSupplies>>>,
    is_synced: bool,
}

type RecentSupplies = (Instant, Arc<Supplies>);

/// What to do about a definition whose file has an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenBroken {
    /// Someone is there to see the problem.
    #[default]
    Refuse,
    /// A half-finished edit must not cost a night's run.
    UseLastGood,
}

impl Session {
    /// Makes the state on first use.
    pub fn open(workspace: Workspace) -> Result<Self> {
        if !Store::exists(&workspace.state_dir) {
            workspace.make_state_dir()?;
        }
        Self::new(workspace, true)
    }

    /// Never makes state: without any, the graph is built in memory.
    pub fn peek(workspace: Workspace) -> Result<Self> {
        let exists = Store::exists(&workspace.state_dir);
        Self::new(workspace, exists)
    }

    /// The files alone, whatever state there is.
    pub fn in_memory(workspace: Workspace) -> Result<Self> {
        Self::new(workspace, false)
    }

    fn new(workspace: Workspace, on_disk: bool) -> Result<Self> {
        let clock = workspace.surroundings.clock;
        let store = if on_disk {
            Store::open(&workspace.state_dir, clock)?
        } else {
            Store::in_memory(clock)?
        };
        Ok(Self {
            workspace: Arc::new(workspace),
            store,
            journal: None,
            operations: None,
            relisted_at: Arc::default(),
            recent_supplies: Arc::default(),
            is_synced: false,
        })
    }

    /// Reads the settings and `.env` again. Broken settings are the error, and leave the last good ones in force.
    pub fn reload(&mut self) -> Result<()> {
        let loaded = Workspace::load(self.workspace.root.clone(), &self.workspace.surroundings);
        let fault = loaded.as_ref().err().cloned();
        self.workspace = Arc::new(loaded.unwrap_or_else(|_| self.workspace.with_files_unread()));
        fault.map_or(Ok(()), Err)
    }

    pub fn with_store(&self, store: Store) -> Self {
        Self {
            store,
            ..self.clone()
        }
    }

    pub fn with_workspace(&self, workspace: Workspace) -> Self {
        Self {
            workspace: Arc::new(workspace),
            ..self.clone()
        }
    }

    /// For look-ups that follow a sync of the tools, and need not look at their files again.
    pub(super) fn as_synced(&self) -> Self {
        Self {
            is_synced: true,
            ..self.clone()
        }
    }

    /// Before a look-up of `name`. If that is unknown or broken, a task file that was refused gets another chance.
    fn sync_for(&self, name: &Name) -> Result<()> {
        if self.is_synced {
            return Ok(());
        }
        let is_sound = self.workspace.settings.include.is_empty()
            || (self.store.home_of(Kind::Tool, name)?.is_some()
                && self.store.problems_of(Kind::Tool, name)?.is_empty());
        let relist = if is_sound {
            Relist::Changed
        } else {
            self.relist_failed()
        };
        self.sync_with(&[Kind::Tool], &self.included(relist)?)?;
        Ok(())
    }

    pub fn with_journal(self, journal: Arc<dyn JournalAccess>) -> Self {
        Self {
            journal: Some(journal),
            ..self
        }
    }

    pub fn with_operations(self, operations: &'static dyn Operations) -> Self {
        Self {
            operations: Some(operations),
            ..self
        }
    }

    pub fn operations(&self) -> Result<&dyn Operations> {
        self.operations.ok_or_else(Error::own_fault)
    }

    /// A session that runs tools is opened with a journal. One that only reads definitions has none.
    pub fn journal(&self) -> Result<&dyn JournalAccess> {
        self.journal.as_deref().ok_or_else(Error::own_fault)
    }

    /// A tool as its file has it now. Only that file is looked at, unless it changed or is unknown, or others have a part in the tool.
    pub fn tool(&self, name: &Name, when_broken: WhenBroken) -> Result<Entry<Tool>> {
        if let Some(entry) = self.unchanged_tool(name)? {
            return Ok(entry);
        }
        self.sync_for(name)?;
        self.usable(Kind::Tool, name, self.store.tool(name)?, when_broken)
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

    /// Like `tool`, for a name that a person typed.
    pub fn tool_or_alias(&self, typed: &Name, when_broken: WhenBroken) -> Result<Entry<Tool>> {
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

    /// None while a tool, even a broken one, has the alias for its name.
    fn aliased(&self, alias: &Name) -> Result<Vec<Name>> {
        if self.is_a_name(alias)? {
            Ok(Vec::new())
        } else {
            self.store.aliased(alias)
        }
    }

    pub(super) fn is_a_name(&self, name: &Name) -> Result<bool> {
        Ok(self.store.home_of(Kind::Tool, name)?.is_some()
            || !self.store.problems_of(Kind::Tool, name)?.is_empty())
    }

    fn unchanged_tool(&self, name: &Name) -> Result<Option<Entry<Tool>>> {
        if let Some(entry) = self.store.tool(name).ok().flatten()
            && !entry.definition.depends_on_other_files()
            && (self.is_synced || self.is_current(&entry.file)?)
            && self.store.problems_of(Kind::Tool, name)?.is_empty()
        {
            return Ok(Some(entry));
        }
        Ok(None)
    }

    pub fn trigger(&self, name: &Name, when_broken: WhenBroken) -> Result<Entry<Trigger>> {
        self.sync_kinds(&[Kind::Trigger])?;
        self.usable(Kind::Trigger, name, self.store.trigger(name)?, when_broken)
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

    pub fn unknown(&self, kind: Kind, name: &Name) -> Result<Error> {
        let homes = self.store.homes(kind)?;
        let list = if kind == Kind::Tool {
            "tools list"
        } else {
            "tools triggers list"
        };
        let owner = if kind == Kind::Tool {
            self.store.aliased(name)?.pop()
        } else {
            None
        };
        let hint = owner.map(|owner| format!("it is an alias: use the name {owner} here"));
        let hint = hint.or_else(|| {
            suggest::did_you_mean(name.as_str(), homes.iter().map(|(name, _)| name.as_str()))
        });
        let hint = hint
            .or_else(|| super::builtin::find(kind, name).map(super::builtin::Builtin::how_to_add));
        let hint = match self.store.problems(kind)?.first() {
            // `validate` does not ask every runner, so it may not show this.
            Some(problem) if hint.is_none() && !problem.file.contains(kind.folder()) => {
                format!("it may be in {}: {}", problem.file, problem.message)
            }
            Some(problem) if hint.is_none() => {
                format!(
                    "it may be in {}, which is broken: see `tools validate`",
                    problem.file
                )
            }
            _ => hint.unwrap_or_else(|| format!("`{list}` shows what there is")),
        };
        Ok(Error::not_found(format!("there is no {kind} named {name}")).hint(hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::surroundings::Surroundings;

    fn open(root: &std::path::Path, variables: [(&str, &str); 4]) -> Session {
        let surroundings = Surroundings::new(variables, Some(root.to_owned())).unwrap();
        Session::open(Workspace::load(root.to_owned(), &surroundings).unwrap()).unwrap()
    }

    #[test]
    fn two_sessions_of_one_process_keep_their_own_surroundings_and_owners() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let one = open(
            root,
            [
                ("TOOLS_STATE_DIR", "one"),
                ("TOOLS_NOW", "2001-01-01T20:00:00Z"),
                ("TZ", "Asia/Tokyo"),
                ("KEY", "first"),
            ],
        );
        let two = open(
            root,
            [
                ("TOOLS_STATE_DIR", "two"),
                ("TOOLS_NOW", "2002-02-02T20:00:00Z"),
                ("TZ", "UTC"),
                ("HOME", "/home/two"),
            ],
        );
        assert_eq!(one.workspace.state_dir, root.join("one"));
        assert_eq!(one.workspace.today().to_string(), "2001-01-02");
        assert_eq!(two.store.now().date_naive().to_string(), "2002-02-02");
        assert_eq!(one.workspace.variable("KEY").unwrap().unwrap(), "first");
        assert_eq!(two.workspace.variable("KEY").unwrap(), None);
        assert_eq!(two.workspace.env_view(false).get("PATH"), None);
        assert_eq!(
            two.workspace.path("~/notes").to_str(),
            Some("/home/two/notes")
        );

        let claim = one.store.new_claim().unwrap();
        let owner = claim.owner;
        assert!(one.store.reopen().unwrap().is_alive(owner));
        assert!(!two.store.is_alive(owner));
        drop(claim);
        assert!(!one.store.is_alive(owner));
    }
}
