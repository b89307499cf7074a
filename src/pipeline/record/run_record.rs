//! The record of one run, and the transaction in which each of its changes is written.

use std::cell::{Cell, Ref, RefCell};

use super::draft::RunDraft;
use super::recorder::Recorder;
use crate::domain::{Object, Run, State};
use crate::error::Result;
use crate::pipeline::frontend::Update;
use crate::pipeline::publish::Publisher;
use crate::pipeline::transition::StateChange;
use crate::sql::Durability;
use crate::store::{NewRun, Transaction};

/// The record of one run, for the thread that drives it.
pub struct Record<'a> {
    pub(super) recorder: &'a Recorder<'a>,
    pub(super) draft: RefCell<RunDraft>,
    pub(super) checkpoints: RefCell<Object>,
    pub(super) is_output_shown: Cell<bool>,
}

impl<'a> Record<'a> {
    pub fn new(recorder: &'a Recorder<'a>, draft: RunDraft) -> Self {
        Self {
            recorder,
            draft: RefCell::new(draft),
            checkpoints: RefCell::default(),
            is_output_shown: Cell::new(false),
        }
    }

    pub fn into_draft(self) -> RunDraft {
        self.draft.into_inner()
    }

    pub fn run(&self) -> Ref<'_, Run> {
        Ref::map(self.draft.borrow(), |draft| &draft.run)
    }

    /// Changes the run in memory. The change is stored with the run's next state.
    pub fn update(&self, change: impl FnOnce(&mut Run)) {
        change(&mut self.draft.borrow_mut().run);
    }

    /// Notes whether all of the output has been shown to whoever watches.
    pub fn note_shown(&self, is_shown: bool) {
        self.is_output_shown.set(is_shown);
    }

    pub fn is_stored(&self) -> bool {
        self.draft.borrow().is_stored()
    }

    /// Reads the run's cost back from the store, where its calls add to it. A failure to read it must not lose the
    /// run's status.
    pub fn read_cost(&self) {
        let store = &self.recorder.session.store;
        self.update(|run| run.cost = store.cost_of(run.run_id).unwrap_or(None));
    }

    pub(super) fn publisher_for_stopping(&self, is_cut_off: bool) -> Result<Publisher<'a>> {
        let publisher = self.recorder.publisher();
        if self.run().is_root() {
            publisher.for_root(is_cut_off)
        } else {
            Ok(publisher)
        }
    }

    pub(super) fn change<'b>(&self, state: State, new_run: &'b Option<NewRun>) -> StateChange<'b> {
        StateChange {
            new_run: new_run.as_ref(),
            catalog: self.recorder.catalog.as_ref().map(|catalog| catalog.id),
            ..StateChange::to(state)
        }
    }

    /// Does `work` in one transaction, and stores the computed vars with it. If that fails, the run keeps the state
    /// that it had.
    pub(super) fn commit<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Transaction, &mut RunDraft) -> Result<T>,
    ) -> Result<T> {
        let draft = &mut *self.draft.borrow_mut();
        let before = draft.run.state.clone();
        let store = &self.recorder.session.store;
        let computed = self.recorder.computed_vars_to_keep();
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

    /// Tells the frontend of the run's new state. A new run is first reported as queued, even if it was never stored as
    /// that.
    pub(super) fn tell(&self) {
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
