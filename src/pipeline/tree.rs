use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::deps::Dependencies;
use super::record::Recorder;
use crate::llm::Respondent;
use crate::mcp_client::Servers;
use crate::workspace::{Catalog, Workspace};
use crate::{limits, process};

/// What all the calls of one tree share, on however many threads.
pub struct Tree<'a> {
    pub recorder: Recorder<'a>,
    pub catalog: Catalog,
    pub mcp_servers: Servers,
    pub dependencies: Dependencies,
    /// Held by an interactive command.
    pub terminal: Mutex<()>,
    /// Every run may have one call going in its own place. These are the calls beyond that.
    extra_calls: AtomicUsize,
    /// It answers in place of every model.
    pub stand_in: Option<&'a dyn Respondent>,
    workspace: Cow<'a, Workspace>,
    /// When a query last had `notes_dir` mirrored.
    pub mirrored_at: Mutex<Option<Instant>>,
}

impl<'a> Tree<'a> {
    pub fn new(recorder: Recorder<'a>, catalog: Catalog) -> Self {
        let workspace = recorder.session.workspace.with_vars(&recorder.origin.vars);
        Self {
            recorder,
            catalog,
            workspace,
            mcp_servers: Servers::default(),
            dependencies: Dependencies::default(),
            terminal: Mutex::default(),
            extra_calls: AtomicUsize::new(0),
            mirrored_at: Mutex::default(),
            stand_in: None,
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn lacks_model(&self) -> bool {
        self.stand_in.is_none() && self.recorder.origin.lacks_model(self.workspace())
    }

    /// False when as many calls are going as `--jobs` allows.
    pub fn take_place(&self) -> bool {
        let most = process::commands_at_once(
            self.recorder.origin.jobs.unwrap_or(limits::PARALLEL_CALLS) as usize,
        );
        let one_more = |extra: usize| (extra + 1 < most).then_some(extra + 1);
        self.extra_calls
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .is_ok()
    }

    pub fn free_place(&self) {
        self.extra_calls.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn files_may_have_changed(&self) {
        *self.mirrored_at.lock() = None;
    }
}
