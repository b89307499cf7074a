//! Writes each change of a run that is being driven, and then tells the frontend. Whatever it writes is masked.

use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::excerpt::Excerpt;
use super::frontend::{Frontend, Update};
use super::output::too_large;
use super::publish::Publisher;
use super::request::{Origin, Request};
use super::task::{Age, Blocker, Handed, Returned};
use super::transition::{self, Change, transition};
use crate::domain::{
    CallKey, Ending, Name, Object, Run, RunId, Sealed, State, Status, Usage, input, plain_text,
};
use crate::error::{Code, Context, Error, Result};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{NewRun, Owner, ResumeData, StoredCatalog, Transaction};
use crate::workspace::{Catalog, Session, Workspace};
use crate::{limits, process, stop};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// What the records of one tree share.
pub struct Recorder<'a> {
    pub session: &'a Session,
    /// As this tree sees it.
    pub workspace: Arc<Workspace>,
    pub origin: Origin,
    pub mask: Mask,
    pub frontend: Frontend<'a>,
    pub ownership: Ownership,
    /// The tree's definitions. A run that could not even be prepared has none.
    catalog: Option<StoredCatalog>,
}

/// On what terms a tree is held.
#[derive(Clone, Copy)]
pub enum Ownership {
    /// By a caller who waits.
    Attended(Owner),
    /// As a claimed job, which ends when the root stops.
    Job(Owner),
    /// By nobody yet: it will wait in the queue.
    Queued,
}

/// A run, and what is needed to write its first row while it has none.
pub struct Draft {
    pub run: Run,
    pub new_run: Option<NewRun>,
}

/// The record of one run, for the thread that drives it.
pub struct Record<'a> {
    recorder: &'a Recorder<'a>,
    draft: RefCell<Draft>,
    bookmarks: RefCell<Object>,
    is_output_shown: Cell<bool>,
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

    fn new_draft(&self, run_id: RunId, tool: Name, display_name: &str, input: &Object) -> Draft {
        let (scope, whole_scope) = self.storable(input);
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
        Draft {
            run,
            new_run: Some(new_run),
        }
    }

    pub fn new_root(&self, request: &Request, display_name: &str, input: &Object) -> Draft {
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
    ) -> Draft {
        let mut draft = self.new_draft(RunId::generate(), tool, display_name, input);
        draft.run.parent_run_id = Some(parent.run_id);
        draft.run.cid = parent.cid;
        draft.run.call = Some(key);
        if let Some(new_run) = &mut draft.new_run {
            new_run.parent_attempt = parent.attempts;
        }
        draft
    }

    /// An input as history shows it, and sealed where that differs. One that was refused may be beyond the
    /// limits, and then could not be read back.
    fn storable(&self, input: &Object) -> (Object, Option<Sealed>) {
        if input::check_size(input).is_err() {
            return (Object::new(), None);
        }
        let scope = self.mask.object(input);
        let whole = (scope != *input).then(|| self.mask.seal(input));
        (scope, whole)
    }

    /// The values that have been computed so far. One that holds a secret is not stored, but computed again.
    fn computed_to_keep(&self) -> Object {
        let mut computed = self.workspace.supplies.computed.all();
        computed.retain(|(_, value)| !self.mask.finds_secret_in(value));
        let values = computed.into_iter();
        values.map(|(name, value)| (name, value.into())).collect()
    }

    pub fn publisher(&self) -> Publisher<'_> {
        Publisher::new(self.session, &self.mask, &self.origin)
    }

    /// Whether the process is being stopped, other than by a person who has this run in mind.
    fn is_shutting_down(&self) -> bool {
        self.frontend.shutdown.is_some_and(stop::Stop::has_fired)
            || (self.origin.trigger.is_some() && stop::was_terminated())
    }

    /// Tries a write again while the disk is full or the graph locked, since it tells of work that was done.
    pub fn persistently<T>(&self, mut write: impl FnMut() -> Result<T>) -> Result<T> {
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

    /// Stores what a tree needs to stand alone, when its root is first written and whenever that goes on.
    fn equip_tree(&self, tx: &Transaction, draft: &Draft) -> Result<()> {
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
        // A command that calls `tools` waits for it, and may be under a lock. It does not wait for a detached run.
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

/// False when history no longer has the whole of `earlier`.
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

impl Draft {
    pub fn stored(run: Run) -> Self {
        Self { run, new_run: None }
    }

    pub fn is_stored(&self) -> bool {
        self.new_run.is_none()
    }

    pub fn parent_attempt(&self) -> u32 {
        self.new_run.as_ref().map_or(0, |new| new.parent_attempt)
    }

    /// Makes a new call the retry of a spare that failed.
    pub fn repeat(&mut self, spare: &Run) {
        self.run.retry_of = spare.retry_of;
        if let Some(new_run) = &mut self.new_run {
            new_run.repeats = Some(spare.run_id);
        }
    }
}

/// The input that a stored run had, with its secrets back in place.
pub fn whole_input(session: &Session, mask: &Mask, run: &Run) -> Result<Object> {
    let Some(sealed) = session.store.whole_scope(run.run_id)? else {
        return Ok(run.scope.clone());
    };
    let id = run.run_id.short();
    mask.unseal(&sealed)
        .map_err(|error| error.within(format!("the input of run {id} cannot be used again")))
}

impl<'a> Record<'a> {
    pub fn new(recorder: &'a Recorder<'a>, draft: Draft) -> Self {
        Self {
            recorder,
            draft: RefCell::new(draft),
            bookmarks: RefCell::default(),
            is_output_shown: Cell::new(false),
        }
    }

    pub fn into_draft(self) -> Draft {
        self.draft.into_inner()
    }

    pub fn run(&self) -> Ref<'_, Run> {
        Ref::map(self.draft.borrow(), |draft| &draft.run)
    }

    /// Notes something in the run, which is stored with its next state.
    pub fn update(&self, change: impl FnOnce(&mut Run)) {
        change(&mut self.draft.borrow_mut().run);
    }

    /// Whether whoever watches has seen all of the output.
    pub fn note_shown(&self, is_shown: bool) {
        self.is_output_shown.set(is_shown);
    }

    pub fn is_stored(&self) -> bool {
        self.draft.borrow().is_stored()
    }

    /// Reads back where the executor stood when the run parked.
    pub fn load_bookmarks(&self) -> Result<()> {
        let store = &self.recorder.session.store;
        if let Some(sealed) = store.resume_data(self.run().run_id)?.bookmarks {
            let bookmarks = self.recorder.mask.unseal(&sealed);
            let bookmarks =
                bookmarks.map_err(|error| error.within("it cannot go on where it stood"))?;
            self.bookmarks.replace(bookmarks);
        }
        Ok(())
    }

    pub fn bookmark<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let bookmarks = self.bookmarks.borrow();
        let found = bookmarks.get(name).map(T::deserialize).transpose();
        found.context(|| "it cannot go on where it stood".into())
    }

    /// Stored only if the run parks.
    pub fn set_bookmark(&self, name: &str, value: &impl Serialize) {
        self.bookmarks
            .borrow_mut()
            .insert(name.to_owned(), json!(value));
    }

    /// For another attempt. It is stored, so that after a crash the `finally` reads the right calls.
    pub fn start_over(&self) -> Result<()> {
        self.bookmarks.take();
        self.update(|run| {
            run.attempts += 1;
            run.output = Value::Null;
            run.output_truncated = false;
            run.exit_code = None;
        });
        let publisher = self.recorder.publisher();
        self.commit(Durability::Normal, |tx, draft| {
            transition(tx, &publisher, &mut draft.run, Change::to(State::Running))
        })?;
        Ok(())
    }

    pub fn queue(&self) -> Result<()> {
        if self.is_stored() && self.run().state == State::Queued {
            return Ok(());
        }
        self.queue_with(|_| Ok(()))
    }

    /// Writes the run as queued, in one transaction with `also`.
    pub fn queue_with(&self, also: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        self.update(|run| run.hint = None);
        self.go_on(State::Queued, also)
    }

    /// For a run that has begun, and whose command waits in a cluster's queue.
    pub fn wait_in_queue(&self, hint: String) -> Result<()> {
        self.update(|run| run.hint = Some(hint));
        self.go_on(State::Queued, |_| Ok(()))
    }

    pub fn leave_queue(&self) -> Result<()> {
        if self.run().state == State::Queued {
            self.start()?;
        }
        Ok(())
    }

    pub fn start(&self) -> Result<()> {
        let now = self.recorder.session.store.now();
        let started_before = self.run().started_at;
        self.update(|run| {
            run.started_at.get_or_insert(now);
            run.attempts = run.attempts.max(1);
            run.hint = None;
        });
        let write = || self.go_on(State::Running, |_| Ok(()));
        let written = if self.is_stored() {
            self.recorder.persistently(write)
        } else {
            write()
        };
        if written.is_err() {
            self.update(|run| run.started_at = started_before);
        }
        written
    }

    /// A job's run is on the disk before it executes, so even after a power cut, a job with no run has not begun and can
    /// be started again. So is a run that is left to the queue.
    fn go_on(&self, state: State, also: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        let is_root = self.run().is_root();
        let durability = match self.recorder.ownership {
            Ownership::Job(_) | Ownership::Queued if is_root => Durability::Full,
            _ => Durability::Normal,
        };
        let publisher = self.recorder.publisher();
        self.commit(durability, |tx, draft| {
            transition(
                tx,
                &publisher,
                &mut draft.run,
                self.change(state, &draft.new_run),
            )?;
            if is_root {
                self.recorder.equip_tree(tx, draft)?;
            }
            also(tx)
        })?;
        self.tell();
        match self.run().error() {
            // Someone ended it from outside at this very moment.
            Some(error) => Err(Error::new(Code::Cancelled, error)),
            None => Ok(()),
        }
    }

    /// False when one of the blockers has cleared meanwhile, so that the run goes on instead.
    pub fn park(&self, blockers: &[Blocker]) -> Result<bool> {
        let recorder = self.recorder;
        self.update(|run| run.hint = Blocker::hint_for(blockers));
        self.read_cost();
        let bookmarks = self.bookmarks.borrow();
        let data = ResumeData {
            whole_output: None,
            bookmarks: (!bookmarks.is_empty()).then(|| recorder.mask.seal(&*bookmarks)),
        };
        // A parked tree may have to outlast a power cut.
        let durability = if self.run().is_root() {
            Durability::Full
        } else {
            Durability::Normal
        };
        let has_parked = recorder.persistently(|| {
            let publisher = self.publisher_of_stop(false)?;
            self.commit(durability, |tx, draft| {
                for blocker in blockers {
                    if blocker.has_cleared(tx)? {
                        return Ok(false);
                    }
                }
                let change = Change {
                    resume_data: Some(&data),
                    ..self.change(State::AwaitingApproval, &draft.new_run)
                };
                transition(tx, &publisher, &mut draft.run, change)?;
                Ok(true)
            })
        })?;
        if has_parked {
            self.tell();
        }
        Ok(has_parked)
    }

    /// Ends the calls that an attempt has left open.
    pub fn close_calls(&self) -> Result<()> {
        let recorder = self.recorder;
        let ending = transition::ended_first();
        let closed = recorder.persistently(|| {
            recorder.session.store.write(Durability::Normal, |tx| {
                transition::close_calls(tx, &recorder.publisher(), &self.run(), &ending)
            })
        })?;
        for call in &closed {
            recorder.frontend.send(Update::Changed(call));
        }
        Ok(())
    }

    /// Gives the run the ending that an error stands for.
    pub fn fail(self, error: Error) -> Result<Returned> {
        let mut error = self.recorder.mask.error(error);
        let is_cut_off = error.code == Code::Cancelled
            && self.run().is_root()
            && self.recorder.is_shutting_down();
        if is_cut_off {
            error.message = "the process that was running it was stopped".into();
            let can_be_retried = !self.recorder.origin.has_no_tool;
            error.hint = can_be_retried.then(|| self.run().how_to_retry());
        }
        let ending = Ending::of_error(&error);
        self.update(|run| run.hint = error.hint);
        self.write_end(ending, is_cut_off)
    }

    pub fn end(self, ending: Ending) -> Result<Returned> {
        self.write_end(ending, false)
    }

    /// The output that was noted in the run is handed to the caller.
    fn write_end(self, ending: Ending, is_cut_off: bool) -> Result<Returned> {
        let recorder = self.recorder;
        let was_cut = self.run().output_truncated;
        let is_root = self.run().is_root();
        let (mut output, sealed) = self.split_output();
        let is_needed_whole = !is_root && !was_cut && ending.status().is_success();
        let data = ResumeData {
            whole_output: if is_needed_whole { sealed } else { None },
            bookmarks: None,
        };
        let write = || {
            let publisher = self.publisher_of_stop(is_cut_off)?;
            self.commit(Durability::Normal, |tx, draft| {
                let state = Change::ending(tx, ending.clone()).state;
                let change = Change {
                    resume_data: Some(&data),
                    ..self.change(state, &draft.new_run)
                };
                let closed = transition(tx, &publisher, &mut draft.run, change)?;
                if is_root && !draft.is_stored() {
                    recorder.equip_tree(tx, draft)?;
                }
                Ok(closed)
            })
        };
        let closed = if self.is_stored() {
            recorder.persistently(write)?
        } else {
            write()?
        };
        if is_root {
            self.update(|run| {
                run.output = output.take();
                run.output_truncated = was_cut;
            });
        }
        for call in &closed {
            recorder.frontend.send(Update::Changed(call));
        }
        self.tell();
        let was_shown = self.is_output_shown.get();
        if is_root && was_shown {
            recorder.frontend.send(Update::ResultShown);
        }
        let output = if was_cut {
            Handed::Cut(too_large())
        } else {
            Handed::Whole(output)
        };
        Ok(Returned {
            run: self.into_draft().run,
            output,
            age: Age::NEW,
            was_shown,
        })
    }

    /// Leaves in the run what history keeps of its output. Gives the whole of it, which for a root is masked, and
    /// the same sealed if history's differs.
    fn split_output(&self) -> (Value, Option<Sealed>) {
        let mask = &self.recorder.mask;
        let run = &mut self.draft.borrow_mut().run;
        let mut output = run.output.take();
        let sealed = mask.seal(&output);
        // An output can be large, so it is copied whole only to be masked.
        let mut masked = None;
        if sealed.holds_secret() && run.is_root() {
            output = mask.value(output);
        } else if sealed.holds_secret() {
            masked = Some(mask.value(output.clone()));
        }
        let shown = masked.as_ref().unwrap_or(&output);
        if !run.output_truncated
            && let Some(excerpt) = excerpt_of(shown)
        {
            run.output = excerpt.into();
            run.output_truncated = true;
        } else {
            run.output = shown.clone();
        }
        let differs = run.output_truncated || masked.is_some();
        (output, differs.then_some(sealed))
    }

    /// A run's calls add to its cost in the store. That it cannot be read is no reason to lose the status.
    pub fn read_cost(&self) {
        let store = &self.recorder.session.store;
        self.update(|run| run.cost = store.cost_of(run.run_id).unwrap_or(None));
    }

    fn publisher_of_stop(&self, is_cut_off: bool) -> Result<Publisher<'a>> {
        let publisher = self.recorder.publisher();
        if self.run().is_root() {
            publisher.for_root(is_cut_off)
        } else {
            Ok(publisher)
        }
    }

    fn change<'b>(&self, state: State, new_run: &'b Option<NewRun>) -> Change<'b> {
        Change {
            new_run: new_run.as_ref(),
            catalog: self.recorder.catalog.as_ref().map(|catalog| catalog.id),
            ..Change::to(state)
        }
    }

    /// The run keeps the state that it had if nothing is written.
    fn commit<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Transaction, &mut Draft) -> Result<T>,
    ) -> Result<T> {
        let draft = &mut *self.draft.borrow_mut();
        let before = draft.run.state.clone();
        let store = &self.recorder.session.store;
        let computed = self.recorder.computed_to_keep();
        let result = store.write(durability, |tx| {
            let result = work(tx, draft)?;
            if !computed.is_empty() {
                tx.keep_vars(draft.run.cid, &computed)?;
            }
            Ok(result)
        });
        if result.is_err() {
            draft.run.state = before;
        }
        result
    }

    /// Every run is told as queued first, also one that was never stored so.
    fn tell(&self) {
        let is_new = self.draft.borrow_mut().new_run.take().is_some();
        let run = self.run();
        let frontend = &self.recorder.frontend;
        if is_new && run.state != State::Queued {
            frontend.send(Update::Changed(&Run {
                state: State::Queued,
                hint: None,
                started_at: None,
                ..run.clone()
            }));
        }
        frontend.send(Update::Changed(&run));
    }
}

/// What history keeps of an output that is too long for it. A cut JSON value becomes text.
fn excerpt_of(output: &Value) -> Option<String> {
    let mut excerpt = Excerpt::new(limits::STORED_OUTPUT_BYTES);
    match output {
        Value::String(text) => excerpt.push(text.as_bytes()),
        other => excerpt.push(plain_text(other).as_bytes()),
    }
    excerpt.is_cut().then(|| excerpt.into_text())
}
