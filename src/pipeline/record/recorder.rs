//! What the records of one tree share, and how its runs get their first drafts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::draft::RunDraft;
use super::input::storable;
use crate::domain::{CallKey, Name, Object, Run, RunId, State, Status, Usage};
use crate::error::{Code, Error, Result};
use crate::mask::Mask;
use crate::pipeline::frontend::Frontend;
use crate::pipeline::publish::Publisher;
use crate::pipeline::request::{Origin, Request};
use crate::store::{NewRun, Owner, StoredCatalog, Transaction};
use crate::workspace::{Catalog, Session, Workspace};
use crate::{limits, process, stop};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// What the records of one tree share.
pub struct Recorder<'a> {
    pub session: &'a Session,
    /// The workspace as this tree sees it, with its own `--var` values and secrets.
    pub workspace: Arc<Workspace>,
    pub origin: Origin,
    pub mask: Mask,
    pub frontend: Frontend<'a>,
    pub ownership: Ownership,
    /// The tree's definitions. A run that could not even be prepared has none.
    pub(super) catalog: Option<StoredCatalog>,
}

/// Who holds a tree.
#[derive(Clone, Copy)]
pub enum Ownership {
    /// A caller who waits for the tree.
    Attended(Owner),
    /// A worker that has claimed the tree's job. The job ends when the root stops.
    Job(Owner),
    /// Nobody yet: the tree will wait in the queue.
    Queued,
}

impl<'a> Recorder<'a> {
    pub fn new(
        session: &'a Session,
        origin: Origin,
        catalog: Option<&Catalog>,
        ownership: Ownership,
        frontend: Frontend<'a>,
    ) -> Result<Self> {
        let own = session.with_workspace(session.workspace_to_run(catalog, &origin.options.vars));
        let mask = Mask::of(&own)?;
        let vars = mask.object(&session.workspace.settings.vars);
        Ok(Self {
            session,
            origin,
            mask,
            workspace: own.workspace,
            frontend,
            ownership,
            catalog: catalog.map(|catalog| StoredCatalog::of(catalog.shared_tools(), vars)),
        })
    }

    fn new_draft(&self, run_id: RunId, tool: Name, display_name: &str, input: &Object) -> RunDraft {
        let (scope, whole_scope) = storable(&self.mask, input);
        let run = Run {
            run_id,
            tool_name: tool,
            display_name: display_name.to_owned(),
            trigger_name: self.origin.trigger_name().cloned(),
            caller: self.origin.caller.remote.clone(),
            state: State::Queued,
            scope,
            output: Value::Null,
            hint: None,
            rerun_reason: None,
            made: None,
            exit_code: None,
            queued_at: self.session.store.now(),
            started_at: None,
            duration_seconds: None,
            scheduled_for: self.origin.slot(),
            parent_run_id: None,
            cid: run_id,
            call: None,
            item: None,
            attempts: 0,
            session_id: None,
            card_id: None,
            container_slug: None,
            ran_on: None,
            retry_of: None,
            kept: false,
            output_truncated: false,
            log_missing: None,
            usage: Usage::default(),
            cost: Some(0.0),
            children: None,
        };
        let new_run = NewRun {
            whole_scope,
            ..NewRun::default()
        };
        RunDraft {
            run,
            new_run: Some(new_run),
        }
    }

    pub fn new_root(&self, request: &Request, display_name: &str, input: &Object) -> RunDraft {
        let mut draft = self.new_draft(request.run_id, request.tool.clone(), display_name, input);
        draft.run.retry_of = request.retry_of;
        if let Some(new_run) = &mut draft.new_run {
            new_run.owner = self.ownership.owner();
            new_run.origin = Some(json!(self.origin));
        }
        draft
    }

    pub fn new_call(
        &self,
        parent: &Run,
        key: CallKey,
        tool: Name,
        display_name: &str,
        input: &Object,
    ) -> RunDraft {
        let mut draft = self.new_draft(RunId::generate(), tool, display_name, input);
        draft.run.parent_run_id = Some(parent.run_id);
        draft.run.cid = parent.cid;
        draft.run.call = Some(key);
        if let Some(new_run) = &mut draft.new_run {
            new_run.parent_attempt = parent.attempts;
        }
        draft
    }

    /// The vars that have been computed so far. One that holds a secret is not stored, but computed again.
    pub(super) fn computed_vars_to_keep(&self) -> Object {
        let mut computed = self.workspace.lazy_values.computed.all();
        computed.retain(|(_, value)| !self.mask.finds_secret_in(value));
        computed
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect()
    }

    pub fn publisher(&self) -> Publisher<'_> {
        Publisher::new(self.session, &self.mask, &self.origin)
    }

    /// Whether the process is being stopped, other than by a person who has this run in mind.
    pub(super) fn is_shutting_down(&self) -> bool {
        self.frontend.shutdown.is_some_and(stop::Stop::has_fired)
            || (self.origin.trigger.is_some() && stop::was_terminated())
    }

    /// Repeats a write while the disk is full or the graph is locked. Use it for a write that records work which was
    /// done.
    pub fn retry_write<T>(&self, mut write: impl FnMut() -> Result<T>) -> Result<T> {
        let is_awaited = self.frontend.is_by_hand
            || (self.frontend.shutdown.is_none() && self.ownership.is_job());
        let patience = if is_awaited {
            limits::RECORD_PATIENCE_BY_HAND
        } else {
            limits::RECORD_PATIENCE
        };
        let is_ending = || match self.frontend.shutdown {
            Some(shutdown) => shutdown.has_fired(),
            None => stop::was_signalled(),
        };

        let start = Instant::now();
        loop {
            match write() {
                Err(error)
                    if error.code == Code::Storage
                        && start.elapsed() < patience
                        && !is_ending() =>
                {
                    std::thread::sleep(RETRY_INTERVAL);
                }
                outcome => return outcome,
            }
        }
    }

    /// Stores what makes a tree independent of others: its definitions, and for a retry the earlier results. It is
    /// called when the root is first written, and whenever the root goes on.
    pub(super) fn store_tree_data(&self, tx: &Transaction, draft: &RunDraft) -> Result<()> {
        let root = &draft.run;
        let is_open = !root.status().is_final();
        if let Some(catalog) = &self.catalog {
            tx.save_catalog(catalog)?;
        }

        if !draft.is_stored()
            && let Some(earlier) = root.retry_of
            && !copy_for_retry(tx, earlier, root, &self.origin)?
        {
            if is_open {
                let error = Error::failed(format!("run {} has just been removed", earlier.short()));
                return Err(error.hint("start a new run"));
            }
            tx.forbid_retry(root.cid)?;
        }

        // A command that calls `tools` waits for this tree, and may hold a lock meanwhile. It does not wait for a
        // detached run.
        let command = process::enclosing_run(&self.session.workspace.surroundings);
        if let Some(command) = command
            && is_open
            && self.ownership.owner().is_some()
        {
            tx.add_wait(command, root.run_id)?;
        }
        Ok(())
    }
}

/// Copies the results of the tree `earlier` into its retry. Returns false when history no longer has the whole of
/// `earlier`.
fn copy_for_retry(tx: &Transaction, earlier: RunId, root: &Run, origin: &Origin) -> Result<bool> {
    let first = tx.origin::<Origin>(earlier)?;
    if first.is_none_or(|first| first.is_input_lost) {
        return Ok(false);
    }
    // A run that succeeded is retried from nothing, unless a step is named to go back to.
    let has_succeeded = tx.status_of(earlier)?.is_some_and(Status::is_success);
    if !has_succeeded || origin.options.retry_from.is_some() {
        tx.copy_results(earlier, root)?;
    }
    Ok(true)
}

impl Ownership {
    fn owner(self) -> Option<Owner> {
        match self {
            Self::Attended(owner) | Self::Job(owner) => Some(owner),
            Self::Queued => None,
        }
    }

    pub fn is_job(self) -> bool {
        matches!(self, Self::Job(_))
    }
}
