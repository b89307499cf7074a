//! The state that all the calls of one tree share.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;

use super::call_slots::CallSlots;
use super::record::Recorder;
use super::stdout_buffer::StdoutBuffer;
use crate::domain::RunId;
use crate::llm::ModelBackend;
use crate::mcp_client::Servers;
use crate::remote::SshConnections;
use crate::store::Store;
use crate::workspace::{Catalog, Workspace};
use crate::{limits, process};

/// What all the calls of one tree share, on however many threads.
pub struct Tree<'a> {
    pub recorder: Recorder<'a>,
    pub catalog: Catalog,
    pub mcp_servers: Servers,
    pub connections: SshConnections,
    /// A sentence for each remote site where work of the tree may not have ended.
    pub unended_remote_work: Mutex<BTreeSet<String>>,
    pub call_slots: CallSlots<'a>,
    /// Held while a call finds or records the run of a dependency, so that only one makes it.
    pub deps_mutex: Mutex<()>,
    /// Held by an interactive command.
    pub terminal: Mutex<()>,
    pub input: process::OwnInput,
    pub stdout_buffer: Mutex<StdoutBuffer>,
    /// If set, this answers in place of every model.
    pub model_override: Option<&'a dyn ModelBackend>,
    /// When a query last had `notes_dir` mirrored.
    pub mirrored_at: Mutex<Option<Instant>>,
    pub was_warned_of_privacy: AtomicBool,
    /// The calls whose request is not safe to repeat, each with whether it may have been carried out.
    pub sent_requests: Mutex<HashMap<RunId, bool>>,
}

impl<'a> Tree<'a> {
    pub fn new(recorder: Recorder<'a>, catalog: Catalog) -> Self {
        let options = &recorder.origin.options;
        let jobs = options.jobs.unwrap_or(limits::PARALLEL_CALLS);
        Self {
            call_slots: CallSlots::new(process::commands_at_once(jobs as usize), recorder.frontend),
            recorder,
            catalog,
            mcp_servers: Servers::default(),
            connections: SshConnections::default(),
            unended_remote_work: Mutex::default(),
            deps_mutex: Mutex::default(),
            terminal: Mutex::default(),
            input: process::OwnInput::default(),
            stdout_buffer: Mutex::default(),
            mirrored_at: Mutex::default(),
            was_warned_of_privacy: AtomicBool::new(false),
            sent_requests: Mutex::default(),
            model_override: None,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.recorder.workspace
    }

    pub fn store(&self) -> &'a Store {
        &self.recorder.session.store
    }

    pub fn lacks_model(&self) -> bool {
        self.model_override.is_none() && self.recorder.origin.lacks_model(self.workspace())
    }

    pub fn files_may_have_changed(&self) {
        *self.mirrored_at.lock() = None;
    }
}
