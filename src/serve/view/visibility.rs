//! Which tools a remote caller may know of. With a tool come its triggers, its cards and the trees that it is the root of.

use std::collections::BTreeSet;

use crate::domain::{Kind, Name, Run, RunId};
use crate::error::{Error, Result};
use crate::pipeline::Origin;
use crate::serve::OfferedTools;
use crate::store::Store;
use crate::workspace::Session;

/// The part of the workspace that a caller may see. The default is all of it.
#[derive(Debug, Clone, Default)]
pub struct Visibility {
    /// Only the names in this count: `--max-risk` hides no tool.
    pub offer: OfferedTools,
    /// The id of the caller's token, if it is a scoped one.
    pub token_id: Option<String>,
    /// The server's part of `offer`, as the caller's own runs have it on record.
    pub servers_only: Vec<String>,
}

/// The tools whose cards a caller may read.
pub struct CardWriters {
    visibility: Visibility,
    except: BTreeSet<Name>,
}

impl CardWriters {
    pub fn include(&self, tool: &str) -> bool {
        self.visibility.includes_tool_named(tool)
            && self.except.iter().all(|name| name.as_str() != tool)
    }
}

impl Visibility {
    pub fn is_unrestricted(&self) -> bool {
        self.offer.allows_every_name()
    }

    pub fn includes_tool(&self, name: &Name) -> bool {
        self.offer.allows_name(name)
    }

    /// Like `includes_tool`, for a name that is stored as plain text.
    pub fn includes_tool_named(&self, name: &str) -> bool {
        self.is_unrestricted() || Name::parse(name).is_ok_and(|name| self.includes_tool(&name))
    }

    pub fn includes_trigger(&self, store: &Store, name: &Name) -> Result<bool> {
        if self.is_unrestricted() {
            return Ok(true);
        }
        Ok(store
            .trigger(name)?
            .is_some_and(|entry| self.includes_tool(&entry.definition.invokes)))
    }

    pub fn includes_definition(&self, store: &Store, kind: Kind, name: &Name) -> Result<bool> {
        match kind {
            Kind::Tool => Ok(self.includes_tool(name)),
            Kind::Trigger => self.includes_trigger(store, name),
        }
    }

    pub fn includes_tree(&self, store: &Store, cid: RunId) -> Result<bool> {
        if self.is_unrestricted() {
            return Ok(true);
        }
        Ok(store
            .run(cid)?
            .is_some_and(|root| self.includes_tool(&root.tool_name)))
    }

    /// Whether the caller may read the tree's texts. Not so for someone else's run of an `ops` tool, which may hold
    /// whatever they can see.
    pub fn includes_texts_of(&self, store: &Store, cid: RunId) -> Result<bool> {
        if self.is_unrestricted() {
            return Ok(true);
        }
        let Some(root) = store.run(cid)? else {
            return Ok(false);
        };
        if !self.includes_tool(&root.tool_name) {
            return Ok(false);
        }
        if !store.tells_of_others(cid)? {
            return Ok(true);
        }
        let Some(Origin { caller, .. }) = store.origin(cid)? else {
            return Ok(false);
        };
        let has_token = caller
            .remote
            .is_some_and(|remote| remote.token_id == self.token_id);
        Ok(has_token && caller.servers_only == self.servers_only)
    }

    /// Leaves out the tools that use `ops` tools, as their cards may quote any tool's log.
    pub fn card_writers(&self, store: &Store) -> Result<CardWriters> {
        let mut writers = self.all_card_writers();
        if !self.is_unrestricted() {
            writers.except = store.tools_that_tell_of_others()?;
        }
        Ok(writers)
    }

    pub fn all_card_writers(&self) -> CardWriters {
        CardWriters {
            visibility: self.clone(),
            except: BTreeSet::new(),
        }
    }

    /// The visible tools that have runs, for `HistoryFilter::roots`. `None` when all are visible.
    pub fn roots(&self, store: &Store) -> Result<Option<Vec<Name>>> {
        if self.is_unrestricted() {
            return Ok(None);
        }
        let mut names = store.tools_with_runs()?;
        names.retain(|name| self.includes_tool(name));
        Ok(Some(names))
    }

    /// Fails for a hidden definition just as for one that does not exist, and suggests no other name.
    pub fn check_definition(&self, session: &Session, kind: Kind, name: &Name) -> Result<()> {
        if self.is_unrestricted() {
            return Ok(());
        }
        session.sync()?;
        let store = &session.store;
        let exists = store.definition_file(kind, name)?.is_some()
            || !store.problems_of(kind, name)?.is_empty();
        if exists && self.includes_definition(store, kind, name)? {
            return Ok(());
        }
        Err(Error::not_found(format!("there is no {kind} named {name}")))
    }

    /// Like `check_definition`, for the history of a name. A check-in or a command of `tools exec` has one without a
    /// tool.
    pub fn check_history(&self, session: &Session, name: &Name) -> Result<()> {
        if self.is_unrestricted()
            || (self.includes_tool(name) && session.check_is_known(name).is_ok())
        {
            return Ok(());
        }
        self.check_definition(session, Kind::Tool, name)
    }

    /// Like `check_definition`, for a run. `found` is the result of looking up `id`.
    pub fn check_run(&self, store: &Store, id: &str, found: Result<Run>) -> Result<Run> {
        match found {
            found if self.is_unrestricted() => found,
            Ok(run) if self.includes_tree(store, run.cid)? => Ok(run),
            _ => Err(Error::not_found(format!("there is no run `{id}`"))),
        }
    }
}
