//! Takes one run through the gate, its attempts and its output check, until it ends or parks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::children::Children;
use super::cleanup::Ended;
use super::deps::{DepKey, Share};
use super::executor::{Executor, Outcome};
use super::frontend::Update;
use super::gate::{self, Admission, Permit, RetryAdvice};
use super::launcher::Frame;
use super::lock::{self, Turn};
use super::output::{schema_fault, too_large};
use super::record::{self, Record};
use super::task::{Age, Lineage, Returned, Task};
use super::tree::Tree;
use super::{earlier, freshness, recover};
use crate::domain::{Mode, Retry, RunId, Status};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::sql::Durability;
use crate::stop::Stop;

/// The bookmark of how a run's own work ended, while its `finally` is parked.
const ENDED: &str = "ended";

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub tree: &'a Tree<'a>,
    pub executor: &'a dyn Executor,
}

impl Driver<'_> {
    /// Whatever goes wrong in the run becomes its status. This fails only when that cannot be written, or
    /// when a job is stopped before it has a run, so that it can be started again.
    pub fn drive(self, mut frame: Frame, stop: &Stop) -> Result<Returned> {
        match frame.dep_key.take() {
            Some(dep_key) => self.drive_once(frame, dep_key, stop),
            None => self.drive_run(frame, stop),
        }
    }

    /// A dependency that the tree has run, or is running, gives that result and leaves no second record.
    fn drive_once(self, frame: Frame, dep_key: DepKey, stop: &Stop) -> Result<Returned> {
        let (
            Tree {
                dependencies,
                catalog,
                recorder,
                ..
            },
            run,
        ) = (self.tree, &frame.draft.run);
        let (is_new, container) = (frame.draft.birth.is_some(), dep_key.container.clone());
        // The other call of it could be waiting for a lock that is held above this one.
        let takes_lock = |task: &Task| {
            catalog
                .reachable_from(&task.tool)
                .values()
                .any(|tool| tool.flow.lock.is_some())
        };
        let may_wait =
            frame.lineage.lock_holders.is_empty() || !frame.task.as_ref().is_ok_and(takes_lock);
        let lead = match dependencies.share(dep_key, frame.lineage.reattempted, may_wait, stop) {
            Ok(Share::Lead(lead)) => lead,
            Ok(Share::Result(returned)) if is_new => return Ok(*returned),
            _ => return self.drive_run(frame, stop),
        };
        let find = || earlier::dependency(&recorder.session.store, run, container.as_deref());
        let returned = match (is_new && dependencies.may_be_stored())
            .then(find)
            .transpose()?
            .flatten()
        {
            Some(stored) => earlier::returned(recorder, stored, Age::ANY)?,
            None => self.drive_run(frame, stop)?,
        };
        if !stop.has_fired() {
            lead.publish(&returned);
        }
        Ok(returned)
    }

    fn drive_run(self, frame: Frame, stop: &Stop) -> Result<Returned> {
        let (
            Frame {
                draft,
                task,
                lineage,
                ..
            },
            tree,
        ) = (frame, self.tree);
        let (is_root, is_job) = (lineage.depth == 0, tree.recorder.ownership.is_job());
        let stop = stop.with_cancel_file(recover::cancel_file(tree.workspace(), draft.run.run_id));
        let makes_calls = task.as_ref().is_ok_and(|task| task.tool.makes_calls());
        if is_root && (draft.birth.is_none() || draft.run.retry_of.is_some()) {
            tree.dependencies.expect_stored();
        }
        let record = Record::new(&tree.recorder, draft);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.admit_and_attempt(&record, &task?, &lineage, &stop)
        }));
        if is_root {
            // While the run is still open, so that recovery finds the servers if this process dies first.
            tree.mcp_servers.close();
        }
        let returned = match outcome.unwrap_or_else(|_| Err(Error::own_fault())) {
            Ok(Outcome::Output(output)) => {
                record.update(|run| run.output = output);
                record.stop(Status::Completed, makes_calls)
            }
            Ok(Outcome::Skipped) => record.stop(Status::Skipped, makes_calls),
            Ok(Outcome::Parked) => record.stop(Status::AwaitingApproval, makes_calls),
            Err(error)
                if !record.is_stored()
                    && (error.code == Code::Storage || (is_root && is_job && stop.has_fired())) =>
            {
                stop.check().and(Err(error))
            }
            Err(error) => record.fail(error, makes_calls),
        }?;
        if is_root {
            // The run has its status whatever becomes of this, which the next run would repeat.
            let _ = recover::apply_retention(tree.recorder.session);
        }
        Ok(returned)
    }

    fn admit_and_attempt(
        self,
        record: &Record,
        task: &Task,
        lineage: &Lineage,
        stop: &Stop,
    ) -> Result<Outcome> {
        stop.check()?;
        let (run_id, is_resumed) = record.update(|run| (run.run_id, run.started_at.is_some()));
        if is_resumed {
            // Before the gate, which can ask again of a run that had begun, whose place must be kept.
            record.load_bookmarks()?;
        }
        let Some(mut admission) = gate::admit(self.tree, record, task, lineage, stop)? else {
            return Ok(Outcome::Parked);
        };
        let (flow, store) = (&task.tool.flow, &self.tree.recorder.session.store);
        if let Some(lock) = &flow.lock {
            if !is_resumed {
                match lock::wait_for_turn(
                    self.tree,
                    record,
                    lock,
                    &admission.variables(),
                    &admission.lock_holders(),
                    stop,
                )? {
                    Turn::Come => {}
                    Turn::Skipped => return Ok(Outcome::Skipped),
                    Turn::Parked => return Ok(Outcome::Parked),
                }
            }
            admission.note_lock(run_id);
        }
        record.update(|run| {
            run.started_at.get_or_insert(self.tree.workspace().now());
            run.container_slug = admission.container_slug();
            (run.status, run.hint, run.attempts) = (Status::Running, None, run.attempts.max(1));
        });
        record.save()?;

        let start = Instant::now();
        let outcome = match self
            .tree
            .recorder
            .origin
            .cleans_up_after
            .filter(|_| lineage.depth == 0)
        {
            Some(ended) => self.clean_up_after(&admission, record, ended),
            None if flow.finally.is_empty() && record.bookmark::<Ended>(ENDED)?.is_none() => {
                self.attempts(&admission, record, task, stop, is_resumed)
            }
            None => {
                if !is_resumed {
                    record
                        .update(|run| store.write(Durability::Normal, |tx| tx.owe_cleanup(run)))?;
                }
                self.with_cleanup(&admission, record, || {
                    self.attempts(&admission, record, task, stop, is_resumed)
                })
            }
        };
        record.update(|run| {
            let seconds = run.duration_seconds.unwrap_or(0.0) + start.elapsed().as_secs_f64();
            run.duration_seconds = Some((seconds * 1e6).round() / 1e6);
        });
        if matches!(outcome, Ok(Outcome::Output(_))) {
            // Without this the work is only done again.
            let _ = freshness::remember(self.tree, record, &task.tool);
        }
        outcome
    }

    fn attempts(
        self,
        admission: &Admission,
        record: &Record,
        task: &Task,
        stop: &Stop,
        mut is_resumed: bool,
    ) -> Result<Outcome> {
        let mut stalled = Vec::new();
        loop {
            let (outcome, advice) =
                self.attempt(admission, record, stop, std::mem::take(&mut is_resumed));
            let error = match outcome {
                Ok(Outcome::Parked) if self.can_go_on(record, &mut stalled)? => {
                    is_resumed = true;
                    continue;
                }
                Err(error)
                    if matches!(error.code, Code::Failed | Code::TimedOut | Code::Storage)
                        && !stop.has_fired() =>
                {
                    error
                }
                outcome => return outcome,
            };
            let (made, exit_code) = record.update(|run| (run.attempts, run.exit_code));
            let is_worth_it = |retry: &&Retry| {
                retry.exit_codes.is_empty()
                    || exit_code.is_some_and(|code| retry.exit_codes.contains(&code))
            };
            let retry = task.tool.retry.as_ref().filter(is_worth_it);
            let Some(delay) = retry.and_then(|retry| delay_before_retry(retry, made, advice, stop))
            else {
                return Err(error);
            };
            let error = &self.tree.recorder.mask.error(error);
            record.update(|run| {
                run.output = Value::Null;
                self.tree
                    .recorder
                    .frontend
                    .send(Update::Retrying { run, error, delay });
            });
            stop.sleep(if self.tree.workspace().policy.skips_retry_delays {
                Duration::ZERO
            } else {
                delay
            })?;
            record.start_over();
        }
    }

    /// A branch may have parked behind a lock or a dependency of another, which has since gone on. When no
    /// approval is left to resume the tree, its root goes round again. `stalled` are the calls that were open last time.
    fn can_go_on(self, record: &Record, stalled: &mut Vec<RunId>) -> Result<bool> {
        let (store, (run_id, cid)) = (
            &self.tree.recorder.session.store,
            record.update(|run| (run.run_id, run.cid)),
        );
        if run_id != cid || !store.waiting_approvals_in(cid)?.is_empty() {
            return Ok(false);
        }
        let open: Vec<RunId> = store
            .open_calls(cid)?
            .iter()
            .map(|call| call.run_id)
            .chain([cid])
            .collect();
        if std::mem::replace(stalled, open) == *stalled {
            return Err(Error::failed(
                "its calls wait for each other, and no approval could free them",
            ));
        }
        record.update(|run| run.hint = None);
        Ok(true)
    }

    /// Does `work`, unless that ended before the run parked, and then the `finally`.
    fn with_cleanup(
        self,
        admission: &Admission,
        record: &Record,
        work: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let ended = |status, output, error, hint| Ended {
            status,
            output,
            error,
            hint,
        };
        let ended = match record.bookmark(ENDED)? {
            Some(ended) => ended,
            None => match work() {
                Ok(Outcome::Parked) => return Ok(Outcome::Parked),
                Ok(Outcome::Output(output)) => ended(Status::Completed, output, None, None),
                Ok(Outcome::Skipped) => ended(
                    Status::Skipped,
                    Value::Null,
                    None,
                    record.update(|run| run.hint.take()),
                ),
                Err(error) => ended(
                    record::status_for(&error),
                    Value::Null,
                    Some(error.message),
                    error.hint,
                ),
            },
        };
        let exit_code = record.update(|run| run.exit_code.take());
        let cleaned = self.clean_up(admission, record, &ended);
        record.update(|run| {
            run.exit_code = if ended.status.is_success() {
                run.exit_code.or(exit_code)
            } else {
                exit_code
            }
        });
        if matches!(cleaned, Ok(false)) {
            record.set_bookmark(ENDED, &ended);
            return Ok(Outcome::Parked);
        }
        let recorder = &self.tree.recorder;
        recorder.persistently(|| {
            recorder.session.store.write(Durability::Normal, |tx| {
                tx.settle_cleanup(record.update(|run| run.run_id))
            })
        })?;
        match (ended.failure(), cleaned) {
            (Some(first), Err(second)) => Err(Error {
                message: format!("{first}; and then {second}"),
                ..first
            }),
            (Some(error), _) | (None, Err(error)) => Err(error),
            (None, Ok(_)) if ended.status == Status::Skipped => {
                record.update(|run| run.hint = ended.hint);
                Ok(Outcome::Skipped)
            }
            (None, Ok(_)) => Ok(Outcome::Output(ended.output)),
        }
    }

    /// The whole work of a run that was queued because another ended without its `finally`.
    fn clean_up_after(
        self,
        admission: &Admission,
        record: &Record,
        ended: RunId,
    ) -> Result<Outcome> {
        let ended = self
            .tree
            .recorder
            .session
            .store
            .run(ended)?
            .ok_or_else(Error::own_fault)?;
        let is_done = self.clean_up(admission, record, &Ended::of(&ended))?;
        Ok(if is_done {
            Outcome::Output(Value::Null)
        } else {
            Outcome::Parked
        })
    }

    /// False when it has parked.
    fn clean_up(self, admission: &Admission, record: &Record, ended: &Ended) -> Result<bool> {
        let (permit, drive) = (admission.cleanup_permit(record), |frame, stop: &Stop| {
            self.drive(frame, stop)
        });
        let mut stalled = Vec::new();
        loop {
            let outcome = std::thread::scope(|threads| {
                let mut children = Children::new(&permit, threads, &drive)?;
                let is_done = self.executor.clean_up(&permit, ended, &mut children);
                children.finish(is_done.map(|is_done| {
                    if is_done {
                        Outcome::Skipped
                    } else {
                        Outcome::Parked
                    }
                }))
            });
            let is_parked = matches!(
                outcome.map_err(|error| error.within("finally"))?,
                Outcome::Parked
            );
            if !(is_parked && self.can_go_on(record, &mut stalled)?) {
                return Ok(!is_parked);
            }
        }
    }

    fn attempt(
        self,
        admission: &Admission,
        record: &Record,
        stop: &Stop,
        is_resumed: bool,
    ) -> (Result<Outcome>, RetryAdvice) {
        let mut permit = admission.permit(record, stop, is_resumed);
        let drive = |frame, stop: &Stop| self.drive(frame, stop);
        let outcome = std::thread::scope(|threads| {
            let mut children = Children::new(&permit, threads, &drive)?;
            let outcome = self.executor.execute(&mut permit, &mut children);
            children.finish(outcome)
        });
        let outcome = outcome.and_then(|outcome| match outcome {
            Outcome::Output(output) => check_output(&permit, output).map(Outcome::Output),
            other => Ok(other),
        });
        (outcome, permit.advice())
    }
}

/// `None` when there is to be no other attempt.
fn delay_before_retry(
    retry: &Retry,
    made: u32,
    advice: RetryAdvice,
    stop: &Stop,
) -> Option<Duration> {
    let backoff = retry
        .delay
        .duration()
        .saturating_mul(2u32.saturating_pow(made - 1));
    let backoff = retry
        .max_delay
        .map_or(backoff, |longest| backoff.min(longest.duration()));
    match advice {
        _ if made >= retry.attempts => None,
        RetryAdvice::None => Some(backoff),
        // Waiting into a caller's deadline would hide the reason behind "timed out".
        RetryAdvice::After(wait)
            if wait
                <= stop
                    .remaining()
                    .unwrap_or(wait)
                    .min(limits::HTTP_RETRY_WAIT) =>
        {
            Some(backoff.max(wait))
        }
        RetryAdvice::After(_) | RetryAdvice::Pointless => None,
    }
}

fn check_output(permit: &Permit, mut output: Value) -> Result<Value> {
    if permit.typed_message().is_some() {
        return Ok(output);
    }
    let tool = permit.tool();
    let (card_id, is_cut) = permit.update(|run| (run.card_id.clone(), run.output_truncated));
    if tool.produces.is_some() {
        let missing = || {
            Error::failed("it ended without writing a card")
                .hint("its `produces: card` says that it writes one")
        };
        let card_id = card_id.ok_or_else(missing)?;
        if tool.mode() == Mode::Agent {
            output = permit
                .tree()
                .recorder
                .session
                .journal()?
                .card_content(&card_id)?
                .ok_or_else(missing)?
                .into();
        }
    }
    let fault = match &tool.output_schema {
        _ if is_cut && permit.needs_whole_output() => Some(too_large()),
        Some(schema) => schema_fault(schema, &output),
        None => None,
    };
    let Some(fault) = fault else {
        return Ok(output);
    };
    permit.update(|run| run.output = output);
    Err(fault)
}
