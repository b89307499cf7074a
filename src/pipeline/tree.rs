use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use super::record::Recorder;
use crate::error::Result;
use crate::events;
use crate::journal::Journal;
use crate::mcp_client::Servers;
use crate::stop::Stop;
use crate::workspace::{Catalog, Workspace};

/// What all the calls of one tree share, on however many threads.
pub struct Tree<'a> {
    pub recorder: Recorder<'a>,
    pub catalog: Catalog,
    pub mcp_servers: Servers,
    workspace: Cow<'a, Workspace>,
    is_mirrored: AtomicBool,
}

impl<'a> Tree<'a> {
    pub fn new(recorder: Recorder<'a>, catalog: Catalog) -> Self {
        let workspace = recorder.session.workspace.with_vars(&recorder.origin.vars);
        Self {
            recorder,
            catalog,
            workspace,
            mcp_servers: Servers::default(),
            is_mirrored: AtomicBool::new(false),
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Lends the journal, with `notes_dir` mirrored at its first use and after any command. The events that
    /// this writes are queued with the tree's causes.
    pub fn with_journal<T>(&self, stop: &Stop, work: impl FnOnce(&Journal) -> Result<T>) -> Result<T> {
        let session = self.recorder.session;
        let journal = session.journal()?;
        if !self.is_mirrored.load(Ordering::Relaxed) {
            journal.connection().waiting_until(stop, || session.mirror(&journal))?;
            self.is_mirrored.store(true, Ordering::Relaxed);
        }
        let outcome = work(&journal);
        // The work is done either way, and the journal keeps its events until they have been taken.
        let _ = events::take_journals_events(session, &journal, &self.recorder.origin.causes);
        outcome
    }

    pub fn files_may_have_changed(&self) {
        self.is_mirrored.store(false, Ordering::Relaxed);
    }
}
