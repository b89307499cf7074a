//! Writes the states of a run before its end: queued, running and parked.

use serde_json::Value;

use super::recorder::Ownership;
use super::run_record::Record;
use crate::domain::State;
use crate::error::{Code, Error, Result};
use crate::pipeline::task::Blocker;
use crate::pipeline::transition::{StateChange, transition};
use crate::sql::Durability;
use crate::store::{ResumeData, Transaction};

impl Record<'_> {
    /// Resets the run for another attempt. That is stored, so that after a crash the `finally` reads the right
    /// attempt's calls.
    pub fn start_over(&self) -> Result<()> {
        self.checkpoints.take();
        self.update(|run| {
            run.attempts += 1;
            run.output = Value::Null;
            run.output_truncated = false;
            run.exit_code = None;
        });
        let publisher = self.recorder.publisher();
        self.commit(Durability::Normal, |tx, draft| {
            transition(
                tx,
                &publisher,
                &mut draft.run,
                StateChange::to(State::Running),
            )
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

    /// Marks a run that has begun as queued again, while its command waits in a cluster's queue.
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
            self.recorder.retry_write(write)
        } else {
            write()
        };
        if written.is_err() {
            self.update(|run| run.started_at = started_before);
        }
        written
    }

    /// Writes a state that is not final, in one transaction with `also`.
    ///
    /// A job's root is synced to the disk before it executes. So even after a power cut, a job with no run has not
    /// begun and can be started again. A root that is left to the queue is synced too.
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
                self.recorder.store_tree_data(tx, draft)?;
            }
            also(tx)
        })?;
        self.tell();
        match self.run().error() {
            // Someone ended the run from outside at this very moment.
            Some(error) => Err(Error::new(Code::Cancelled, error)),
            None => Ok(()),
        }
    }

    /// Parks the run. Returns false when one of the blockers has cleared meanwhile, so that the run must go on instead.
    pub fn park(&self, blockers: &[Blocker]) -> Result<bool> {
        let recorder = self.recorder;
        self.update(|run| run.hint = Blocker::hint_for(blockers));
        self.read_cost();
        let checkpoints = self.checkpoints.borrow();
        let data = ResumeData {
            whole_output: None,
            bookmarks: (!checkpoints.is_empty()).then(|| recorder.mask.seal(&*checkpoints)),
        };

        // A parked tree may have to outlast a power cut.
        let durability = if self.run().is_root() {
            Durability::Full
        } else {
            Durability::Normal
        };

        let has_parked = recorder.retry_write(|| {
            let publisher = self.publisher_for_stopping(false)?;
            self.commit(durability, |tx, draft| {
                for blocker in blockers {
                    if blocker.has_cleared(tx)? {
                        return Ok(false);
                    }
                }
                let change = StateChange {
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
}
