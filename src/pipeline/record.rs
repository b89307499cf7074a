//! Writes each change of a run that is being driven, and then tells the frontend. Whatever it writes is masked.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cleanup;
use super::ending;
use super::excerpt::Excerpt;
use super::frontend::{Frontend, Update};
use super::news::{self, News};
use super::output::too_large;
use super::request::{Origin, Request};
use super::task::{Age, Handed, Returned};
use crate::domain::{Name, Object, Run, RunId, Sealed, Status, Usage, input, plain_text};
use crate::error::{Code, Context, Error, Result};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{Birth, Keepsakes, Owner, Transaction};
use crate::workspace::Session;
use crate::{limits, stop};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// What the records of one tree share.
pub struct Recorder<'a> {
    pub session: &'a Session,
    pub origin: Origin,
    pub mask: Mask,
    pub frontend: Frontend<'a>,
    pub ownership: Ownership,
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
    pub birth: Option<Birth>,
}

/// The record of one run, for the thread that drives it.
pub struct Record<'a> {
    recorder: &'a Recorder<'a>,
    draft: RefCell<Draft>,
    bookmarks: RefCell<Object>,
    is_output_shown: Cell<bool>,
}

impl Recorder<'_> {
    /// A root that is about to be queued, with its input sealed where history cannot show it whole.
    fn new_run(
        &self,
        run_id: RunId,
        tool: Name,
        display_name: &str,
        input: &Object,
    ) -> (Run, Option<Sealed>) {
        let (scope, whole_scope) = self.storable(input);
        let run = Run {
            run_id,
            tool_name: tool,
            display_name: display_name.to_owned(),
            trigger_name: self
                .origin
                .trigger
                .as_ref()
                .map_or(Run::MANUAL, Name::as_str)
                .to_owned(),
            caller: self.origin.caller.clone(),
            status: Status::Queued,
            scope,
            output: Value::Null,
            error: None,
            hint: None,
            exit_code: None,
            queued_at: self.session.store.now(),
            started_at: None,
            completed_at: None,
            duration_seconds: None,
            scheduled_for: self.origin.scheduled_for,
            parent_run_id: None,
            cid: run_id,
            call: None,
            attempts: 0,
            session_id: None,
            card_id: None,
            container_slug: None,
            retry_of: None,
            output_truncated: false,
            log_missing: None,
            usage: Usage::default(),
            cost: Some(0.0),
            children: None,
        };
        (run, whole_scope)
    }

    pub fn new_root(&self, request: &Request, display_name: &str, input: &Object) -> Draft {
        let (run, whole_scope) =
            self.new_run(request.run_id, request.tool.clone(), display_name, input);
        let birth = Birth {
            owner: self.ownership.owner(),
            origin: Some(json!(self.origin)),
            parent_attempt: 0,
            whole_scope,
        };
        Draft {
            run: Run {
                retry_of: request.retry_of,
                ..run
            },
            birth: Some(birth),
        }
    }

    pub fn new_call(
        &self,
        parent: &Run,
        key: String,
        tool: Name,
        display_name: &str,
        input: &Object,
    ) -> Draft {
        let (run, whole_scope) = self.new_run(RunId::generate(), tool, display_name, input);
        Draft {
            run: Run {
                parent_run_id: Some(parent.run_id),
                cid: parent.cid,
                call: Some(key),
                ..run
            },
            birth: Some(Birth {
                owner: None,
                origin: None,
                parent_attempt: parent.attempts,
                whole_scope,
            }),
        }
    }

    /// An input as history shows it, and sealed where that differs. One that was refused may be beyond the
    /// limits, and then could not be read back.
    pub fn storable(&self, input: &Object) -> (Object, Option<Sealed>) {
        if input::check_size(input).is_err() {
            return (Object::new(), None);
        }
        let scope = self.mask.object(input);
        let whole = (scope != *input).then(|| self.mask.seal(input));
        (scope, whole)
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
        let is_ending = || {
            self.frontend
                .shutdown
                .map_or_else(stop::was_signalled, stop::Stop::has_fired)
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

/// The input that a stored run had, with its secrets back in place.
pub fn whole_input(session: &Session, mask: &Mask, run: &Run) -> Result<Object> {
    let whole = session.store.whole_scope(run.run_id)?;
    let input = whole.map_or_else(|| Ok(run.scope.clone()), |whole| mask.unseal(&whole));
    input.map_err(|error| {
        error.within(format!(
            "the input of run {} cannot be used again",
            run.run_id.short()
        ))
    })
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

    /// Reads the run, or notes something in it, which is stored with the next status.
    pub fn update<T>(&self, change: impl FnOnce(&mut Run) -> T) -> T {
        change(&mut self.draft.borrow_mut().run)
    }

    /// Whether whoever watches has seen all of the output.
    pub fn note_shown(&self, is_shown: bool) {
        self.is_output_shown.set(is_shown);
    }

    pub fn is_stored(&self) -> bool {
        self.draft.borrow().birth.is_none()
    }

    /// Writes it as queued or running. A job's run is on the disk before it executes, so even after a power
    /// cut, a job with no run has not begun and can be started again.
    pub fn save(&self) -> Result<()> {
        self.save_quietly()?;
        self.tell();
        Ok(())
    }

    /// For a change that is not one of status.
    pub fn save_quietly(&self) -> Result<()> {
        let is_job =
            self.recorder.ownership.is_job() && self.update(|run| run.parent_run_id.is_none());
        let (draft, store) = (self.draft.borrow(), &self.recorder.session.store);
        store.write(
            if is_job {
                Durability::Full
            } else {
                Durability::Normal
            },
            |tx| match &draft.birth {
                Some(birth) => tx.add_run(&draft.run, birth),
                None => tx.update_run(&draft.run, &Keepsakes::default()).map(drop),
            },
        )
    }

    /// Reads back where the executor stood when the run parked.
    pub fn load_bookmarks(&self) -> Result<()> {
        let sealed = self
            .recorder
            .session
            .store
            .keepsakes(self.update(|run| run.run_id))?
            .bookmarks;
        let bookmarks = sealed
            .map(|sealed| self.recorder.mask.unseal(&sealed))
            .transpose();
        self.bookmarks.replace(
            bookmarks
                .map_err(|error| error.within("it cannot go on where it stood"))?
                .unwrap_or_default(),
        );
        Ok(())
    }

    pub fn bookmark<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let found = self
            .bookmarks
            .borrow()
            .get(name)
            .map(T::deserialize)
            .transpose();
        found.context(|| "it cannot go on where it stood".into())
    }

    /// Stored only if the run parks.
    pub fn set_bookmark(&self, name: &str, value: &impl Serialize) {
        self.bookmarks
            .borrow_mut()
            .insert(name.to_owned(), json!(value));
    }

    /// For another attempt.
    pub fn start_over(&self) {
        self.bookmarks.take();
        self.update(|run| {
            (
                run.attempts,
                run.output,
                run.output_truncated,
                run.exit_code,
            ) = (run.attempts + 1, Value::Null, false, None)
        });
    }

    /// Ends the calls that an attempt has left open.
    pub fn close_calls(&self) -> Result<()> {
        let (store, run) = (&self.recorder.session.store, &self.draft.borrow().run);
        let closed = store.write(Durability::Normal, |tx| close_calls(tx, run))?;
        closed
            .iter()
            .for_each(|call| self.recorder.frontend.send(Update::Changed(call)));
        Ok(())
    }

    /// Gives the run the status that an error stands for.
    pub fn fail(self, error: Error, makes_calls: bool) -> Result<Returned> {
        let status = status_for(&error);
        let Error { message, hint, .. } = self.recorder.mask.error(error);
        self.update(|run| (run.error, run.hint) = (Some(message), hint));
        self.stop(status, makes_calls)
    }

    /// Writes that the run has ended or parked. The output that was noted in it is handed to the caller.
    pub fn stop(self, status: Status, makes_calls: bool) -> Result<Returned> {
        let recorder = self.recorder;
        let Draft { mut run, birth } = self.draft.into_inner();
        let (mask, is_root) = (&recorder.mask, run.parent_run_id.is_none());
        ending::set_status(&mut run, status, self.recorder.session.store.now());
        if makes_calls {
            // Its calls add to it in the store. That it cannot be read is no reason to lose the status.
            run.cost = recorder.session.store.cost_of(run.run_id).unwrap_or(None);
        }
        let is_cut_off = is_root && status == Status::Cancelled && recorder.is_shutting_down();
        if is_cut_off {
            run.error = Some("the process that was running it was stopped".into());
            run.hint = Some(format!(
                "`tools runs retry {}` runs it again",
                run.run_id.short()
            ));
        }

        let (mut output, was_cut) = (run.output.take(), run.output_truncated);
        let sealed = mask.seal(&output);
        if is_root && sealed.holds_secret() {
            output = mask.value(output);
        }
        // An output can be large, so it is copied whole only to be masked.
        let masked = (!is_root && sealed.holds_secret()).then(|| mask.value(output.clone()));
        let shown = masked.as_ref().unwrap_or(&output);
        let excerpt = excerpt_of(shown).filter(|_| !was_cut);
        run.output_truncated |= excerpt.is_some();
        run.output = excerpt.map_or_else(|| shown.clone(), Value::String);
        let is_needed_whole = !is_root
            && !was_cut
            && status.is_success()
            && (run.output_truncated || masked.is_some());
        let bookmarks = self.bookmarks.into_inner();
        let keepsakes = Keepsakes {
            whole_output: is_needed_whole.then_some(sealed),
            bookmarks: (!status.is_final() && !bookmarks.is_empty()).then(|| mask.seal(&bookmarks)),
        };

        let write = || {
            write_stop(
                recorder,
                &run,
                birth.as_ref(),
                &keepsakes,
                is_cut_off,
                makes_calls,
            )
        };
        let closed = if birth.is_some() {
            write()
        } else {
            recorder.persistently(write)
        }?;
        if is_root {
            (run.output, run.output_truncated) = (output.take(), was_cut);
        }
        closed
            .iter()
            .for_each(|call| recorder.frontend.send(Update::Changed(call)));
        tell(&recorder.frontend, &run, birth.is_some());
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
            run,
            output,
            age: Age::NEW,
            was_shown,
        })
    }

    fn tell(&self) {
        let is_new = self.draft.borrow_mut().birth.take().is_some();
        tell(&self.recorder.frontend, &self.draft.borrow().run, is_new);
    }
}

pub fn status_for(error: &Error) -> Status {
    match error.code {
        Code::Denied => Status::Denied,
        Code::TimedOut => Status::TimedOut,
        Code::Cancelled => Status::Cancelled,
        Code::Usage
        | Code::InvalidInput
        | Code::NotFound
        | Code::BrokenDefinition
        | Code::Failed
        | Code::Storage => Status::Failed,
    }
}

/// One transaction holds the status, the end of the run's job, and the jobs that it causes. Gives the calls
/// that it closed.
fn write_stop(
    recorder: &Recorder,
    run: &Run,
    birth: Option<&Birth>,
    keepsakes: &Keepsakes,
    is_cut_off: bool,
    makes_calls: bool,
) -> Result<Vec<Run>> {
    let (session, store, is_root) = (
        recorder.session,
        &recorder.session.store,
        run.parent_run_id.is_none(),
    );
    let is_heard = is_root && news::is_heard(session)?;
    // A parked run may have to outlast a power cut.
    let durability = if is_root && !run.status.is_final() {
        Durability::Full
    } else {
        Durability::Normal
    };
    store.write(durability, |tx| {
        birth
            .into_iter()
            .try_for_each(|birth| tx.add_run(run, birth))?;
        let ends_tree = is_root && makes_calls && run.status.is_final();
        let closed = if ends_tree {
            close_calls(tx, run)?
        } else {
            Vec::new()
        };
        if ends_tree && !cleanup::queue_owed(tx, run.cid)? && run.status.is_success() {
            tx.drop_whole_outputs(run.cid)?;
        }
        let was_open = tx.update_run(run, keepsakes)?;
        if is_root && recorder.ownership.is_job() {
            tx.finish_job(run.run_id)?;
        }
        if is_root && was_open {
            News {
                tx,
                session,
                mask: &recorder.mask,
                run,
                origin: &recorder.origin,
                is_heard,
                is_cut_off,
            }
            .spread()?;
        }
        Ok(closed)
    })
}

fn close_calls(tx: &Transaction, run: &Run) -> Result<Vec<Run>> {
    ending::close_calls(tx, run, Status::Cancelled, "its caller ended first")
}

/// Every run is told as queued first, also one that was never stored so.
fn tell(frontend: &Frontend, run: &Run, is_new: bool) {
    if is_new && run.status != Status::Queued {
        let (error, hint, started_at, completed_at) = (None, None, None, None);
        frontend.send(Update::Changed(&Run {
            status: Status::Queued,
            error,
            hint,
            started_at,
            completed_at,
            ..run.clone()
        }));
    }
    frontend.send(Update::Changed(run));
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
