//! A workspace with its databases open, for one thread.

use std::cell::OnceCell;

use super::{Workspace, broken};
use crate::domain::{Kind, Name, Tool, Trigger, suggest};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::store::{Entry, Store};

pub struct Session {
    pub workspace: Workspace,
    pub store: Store,
    journal: OnceCell<Journal>,
}

/// What to do about a definition whose file has an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenBroken {
    /// Someone is there to see the problem.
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
        Self::with_store(workspace, true)
    }

    /// Never makes state: without any, the graph is built in memory.
    pub fn peek(workspace: Workspace) -> Result<Self> {
        let exists = Store::exists(&workspace.state_dir);
        Self::with_store(workspace, exists)
    }

    /// The files alone, whatever state there is.
    pub fn in_memory(workspace: Workspace) -> Result<Self> {
        Self::with_store(workspace, false)
    }

    fn with_store(workspace: Workspace, on_disk: bool) -> Result<Self> {
        let store = if on_disk { Store::open(&workspace.state_dir)? } else { Store::in_memory()? };
        Ok(Self { workspace, store, journal: OnceCell::new() })
    }

    /// The journal as it is stored, without looking at `notes_dir`.
    pub fn journal(&self) -> Result<&Journal> {
        if let Some(journal) = self.journal.get() {
            return Ok(journal);
        }
        let journal = Journal::open(&self.workspace.state_dir)?;
        Ok(self.journal.get_or_init(|| journal))
    }

    /// The journal, if this session has used it.
    pub fn opened_journal(&self) -> Option<&Journal> {
        self.journal.get()
    }

    /// The journal, with `notes_dir` as it is now.
    pub fn mirrored_journal(&self) -> Result<&Journal> {
        let journal = self.journal()?;
        journal.mirror(self.workspace.notes_dir().as_deref(), self.workspace.zone)?;
        Ok(journal)
    }

    /// A tool as its file has it now. Only that file is looked at, unless it changed or the name is unknown.
    pub fn tool(&self, name: &Name, when_broken: WhenBroken) -> Result<Entry<Tool>> {
        if let Some(entry) = self.store.tool(name).ok().flatten()
            && self.is_current(&entry.file)?
            && self.store.problems_of(Kind::Tool, name)?.is_empty()
        {
            return Ok(entry);
        }
        self.sync_kinds(&[Kind::Tool])?;
        self.usable(Kind::Tool, name, self.store.tool(name)?, when_broken)
    }

    pub fn trigger(&self, name: &Name, when_broken: WhenBroken) -> Result<Entry<Trigger>> {
        self.sync_kinds(&[Kind::Trigger])?;
        self.usable(Kind::Trigger, name, self.store.trigger(name)?, when_broken)
    }

    fn usable<T>(&self, kind: Kind, name: &Name, entry: Option<T>, when_broken: WhenBroken) -> Result<T> {
        let error = broken(&format!("the {kind} {name} is broken"), &self.store.problems_of(kind, name)?);
        match (entry, error) {
            (Some(entry), None) => Ok(entry),
            (Some(entry), Some(_)) if when_broken == WhenBroken::UseLastGood => Ok(entry),
            (_, Some(error)) => Err(error),
            (None, None) => Err(self.unknown(kind, name)?),
        }
    }

    pub fn unknown(&self, kind: Kind, name: &Name) -> Result<Error> {
        let homes = self.store.homes(kind)?;
        let list = if kind == Kind::Tool { "tools list" } else { "tools triggers list" };
        let hint = suggest::did_you_mean(name.as_str(), homes.iter().map(|(name, _)| name.as_str()));
        let hint = hint.or_else(|| super::builtin::find(kind, name).map(super::builtin::Builtin::how_to_add));
        let hint = match self.store.problems(kind)?.first() {
            Some(problem) if hint.is_none() => {
                format!("it may be in {}, which is broken: see `tools validate`", problem.file)
            }
            _ => hint.unwrap_or_else(|| format!("`{list}` shows what there is")),
        };
        Ok(Error::not_found(format!("there is no {kind} named {name}")).hint(hint))
    }
}
