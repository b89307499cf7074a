//! Takes one run through the gate, its lock, its attempts and its `finally`, until it ends or parks.

mod attempts;
mod finally;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::deps::{self, DepLookup};
use super::executor::{Executor, Outcome};
use super::frontend::Update;
use super::launcher::{CallFrame, DriveOutcome};
use super::record::{Record, RunDraft};
use super::task::{Halt, Lineage, RetryAge, Task};
use super::tree::Tree;
use super::{freshness, gate, lock, prior_calls, recover};
use crate::domain::{Ending, Run, SkipReason, State};
use crate::error::{Code, Error, Result};
use crate::stop::Stop;

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub tree: &'a Tree<'a>,
    pub executor: &'a dyn Executor,
}

impl Driver<'_> {
    /// Drives a whole tree, and returns its root once that has ended or parked.
    pub fn drive_root(
        self,
        draft: RunDraft,
        task: Task,
        lineage: Lineage,
        stop: &Stop,
    ) -> Result<Run> {
        let workspace = self.tree.workspace();
        let own_stop = stop.with_cancel_file(recover::cancel_file(workspace, draft.run.run_id));
        let is_by_hand = self.tree.recorder.frontend.is_by_hand;
        workspace.lazy_values.set_run_control(own_stop, is_by_hand);

        let frame = CallFrame {
            draft,
            task: Ok(task),
            lineage,
            sharing: None,
        };
        let root = match self.drive(frame, stop)? {
            DriveOutcome::Ended(returned) => returned.run,
            DriveOutcome::Parked(frame, _) => frame.draft.run,
        };
        // A failure here must not change the run's result. The next run tries again.
        let _ = recover::apply_retention(self.tree.recorder.session);
        Ok(root)
    }

    /// Drives one run. Whatever goes wrong in the run becomes its status. This fails only when the status cannot be
    /// written, or when a job is stopped before it has a run, so that the job can be started again.
    fn drive(self, mut frame: CallFrame, stop: &Stop) -> Result<DriveOutcome> {
        let recorder = &self.tree.recorder;
        if let Some(sharing) = &frame.sharing {
            match deps::share(self.tree, frame.draft, sharing, stop)? {
                DepLookup::Result(returned) => return Ok(DriveOutcome::Ended(returned.into())),
                DepLookup::Parked(draft, blocker) => {
                    frame.draft = draft;
                    return Ok(DriveOutcome::Parked(frame.into(), vec![blocker]));
                }
                DepLookup::Lead(draft) => frame.draft = draft,
            }
            frame.sharing = None;
        }

        // A call that was denied while it was parked has been ended by whoever denied it.
        if frame.draft.run.state == State::AwaitingApproval
            && let Some(stored) = self.tree.store().run(frame.draft.run.run_id)?
            && stored.status().is_final()
        {
            recorder.frontend.send(Update::Changed(&stored));
            let returned = prior_calls::returned(recorder, stored, RetryAge::NEW)?;
            return Ok(DriveOutcome::Ended(returned.into()));
        }

        let cancel_file = recover::cancel_file(self.tree.workspace(), frame.draft.run.run_id);
        let stop = stop.with_cancel_file(cancel_file);
        let record = Record::new(recorder, frame.draft);
        let result = loop {
            match self.execute(&record, &frame.task, &frame.lineage, &stop) {
                Ok(outcome) => break Ok(outcome),
                Err(Halt::Failed(error)) => break Err(error),
                Err(Halt::Parked(blockers)) => {
                    if record.park(&blockers)? {
                        frame.draft = record.into_draft();
                        return Ok(DriveOutcome::Parked(frame.into(), blockers));
                    }
                }
            }
        };

        if let Ok(task) = &frame.task {
            let outcome = result.as_ref().ok();
            let made = freshness::conclude(self.tree, &record, &task.tool, outcome, &stop);
            record.update(|run| run.made = made);
        }

        let returned = match result {
            Ok(Outcome::Output(output)) => {
                record.update(|run| run.output = output);
                record.end(Ending::Completed)?
            }
            Ok(Outcome::Skipped(reason, why)) => {
                record.update(|run| run.hint = Some(why));
                record.end(Ending::Skipped(reason))?
            }
            Err(mut error) => {
                let is_job = record.run().is_root() && recorder.ownership.is_job();
                let is_put_back = error.code == Code::Storage || (is_job && stop.has_fired());
                if is_put_back && !record.is_stored() {
                    stop.check()?;
                    return Err(error);
                }
                if record.run().is_root() {
                    for warning in self.tree.unended_remote_work.lock().iter() {
                        if !error.message.contains(warning) {
                            error.message = format!("{error}; {warning}");
                        }
                    }
                }
                record.fail(error)?
            }
        };
        Ok(DriveOutcome::Ended(returned.into()))
    }

    /// Executes the run from its start. A run that has begun finds its earlier calls on record, and so goes on where it
    /// was.
    fn execute(
        self,
        record: &Record,
        task: &Result<Task>,
        lineage: &Lineage,
        stop: &Stop,
    ) -> Result<Outcome, Halt> {
        let task = task.as_ref().map_err(Error::clone)?;
        let admit = AssertUnwindSafe(|| self.admit_and_work(record, task, lineage, stop));
        let result = catch_unwind(admit).unwrap_or_else(|_| Err(Error::own_fault().into()));
        if task.tool.makes_calls() {
            record.read_cost();
        }
        if record.run().is_root() {
            // The run is still open here, so recovery finds the servers if this process dies first.
            self.tree.mcp_servers.close();
            crate::remote::close_connections(&self.tree.connections, self.tree.workspace());
        }
        result
    }

    fn admit_and_work(
        self,
        record: &Record,
        task: &Task,
        lineage: &Lineage,
        stop: &Stop,
    ) -> Result<Outcome, Halt> {
        stop.check()?;
        let is_resumed = record.run().started_at.is_some();
        if is_resumed && record.run().state != State::Running {
            // The gate can ask again about a run that had begun, and parking there must not lose its checkpoints.
            record.load_checkpoints()?;
        }

        let admission = gate::admit(self.tree, record, task, lineage, stop)?;
        if let Some(lock) = &task.tool.flow.lock
            && !is_resumed
            && let Some(why) = lock::take(self.tree, record, lock, &admission.variables(), stop)?
        {
            return Ok(Outcome::Skipped(SkipReason::Lock, why));
        }

        record.update(|run| run.container_slug = admission.container_slug());
        if record.run().state != State::Running {
            record.start()?;
        }

        let start = Instant::now();
        let is_cleanup = self.tree.recorder.origin.cleans_up_after.is_some();
        let outcome = if is_cleanup && record.run().is_root() {
            self.run_queued_cleanup(&admission, record)
        } else if task.tool.flow.finally.is_empty() && !is_resumed {
            self.attempts(&admission, record, stop, is_resumed)
        } else {
            self.work_and_clean_up(&admission, record, stop, is_resumed)
        };
        record.update(|run| {
            let seconds = run.duration_seconds.unwrap_or(0.0) + start.elapsed().as_secs_f64();
            run.duration_seconds = Some((seconds * 1e6).round() / 1e6);
        });
        outcome
    }
}
