//! A workspace with its databases open.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use super::lazy_values::LazyValues;
use super::{CallersLimits, JournalReader, OperationResult, Workspace};
use crate::domain::{Object, Operation};
use crate::error::{Error, Result};
use crate::sql::{SqlOutcome, SqlScript};
use crate::store::Store;

/// A workspace with its graph. Threads can share a session, and its clones share its databases.
#[derive(Clone)]
pub struct Session {
    pub workspace: Arc<Workspace>,
    pub store: Store,
    journal: Option<Arc<dyn JournalAccess>>,
    operations: Option<&'static dyn Operations>,
    /// When the runners were last asked again about the task files that they could not list.
    pub(super) relisted_at: Arc<Mutex<Option<Instant>>>,
    /// The secrets that were fetched for webhooks, and since when they have been kept.
    pub(super) recent_secrets: Arc<Mutex<Option<RecentSecrets>>>,
    pub(super) is_synced: bool,
}

type RecentSecrets = (Instant, Arc<LazyValues>);

/// All that the pipeline can ask of the journal, which lies in a layer above it.
pub trait JournalAccess: Send + Sync {
    /// Runs a tool's SQL with nothing private in reach, and notes what the tree has read.
    fn query(
        &self,
        session: &Session,
        script: &SqlScript,
        reader: &JournalReader,
    ) -> Result<SqlOutcome>;

    /// Gives a card's text to the tree that wrote it, without marking the card read.
    fn card_content(&self, card_id: &str) -> Result<Option<String>>;

    /// Gives the value of the template variable `withheld_files`.
    fn withheld_files(&self, session: &Session) -> Result<Value>;

    /// Looks at the notes, and marks in the graph what was made from any that has become private or is gone.
    fn refresh(&self, session: &Session) -> Result<()>;
}

/// All that the pipeline can ask of the API's views and edits, which lie in a layer above it.
pub trait Operations: Send + Sync {
    fn perform(
        &self,
        session: &Session,
        operation: Operation,
        input: &Object,
        caller: CallersLimits,
    ) -> Result<OperationResult>;

    /// Fails if the operation `write` would. Gives the difference that it would make.
    fn review(&self, session: &Session, input: &Object, caller: CallersLimits) -> Result<String>;
}

impl Session {
    /// Opens the state, and creates it on first use.
    pub fn open(workspace: Workspace) -> Result<Self> {
        if !Store::exists(&workspace.state_dir) {
            workspace.make_state_dir()?;
        }
        Self::new(workspace, true)
    }

    /// Opens the state if it exists. Otherwise the graph is built in memory, and nothing is created.
    pub fn peek(workspace: Workspace) -> Result<Self> {
        let exists = Store::exists(&workspace.state_dir);
        Self::new(workspace, exists)
    }

    /// Builds the graph in memory from the files, ignoring any state.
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
            recent_secrets: Arc::default(),
            is_synced: false,
        })
    }

    /// Reads the settings and `.env` again. If the settings are broken, returns that error and keeps the last good
    /// ones.
    pub fn reload(&mut self) -> Result<()> {
        match Workspace::load(self.workspace.root.clone(), &self.workspace.surroundings) {
            Ok(workspace) => {
                self.workspace = Arc::new(workspace);
                Ok(())
            }
            Err(error) => {
                self.workspace = Arc::new(self.workspace.with_files_unread());
                Err(error)
            }
        }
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

    /// A session for look-ups that follow a sync of the tools, and so need not look at their files again.
    pub(super) fn as_synced(&self) -> Self {
        Self {
            is_synced: true,
            ..self.clone()
        }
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
