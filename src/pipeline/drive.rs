//! Takes one run through the gate, its attempts and its output check, until it ends or parks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::children::{Children, Frame};
use super::door::Update;
use super::executor::{Executor, Outcome};
use super::gate::{self, Admission, Permit, RetryAdvice};
use super::output::{schema_fault, too_large};
use super::record::Record;
use super::recover;
use super::task::{Lineage, Returned, Task};
use super::tree::Tree;
use crate::domain::{Mode, Retry, Status};
use crate::error::{Code, Error, Result};
use crate::stop::Stop;
use crate::{clock, limits};

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub tree: &'a Tree<'a>,
    pub executor: &'a dyn Executor,
}

impl Driver<'_> {
    /// Whatever goes wrong in the run becomes its status. This fails only when that cannot be written, or
    /// when a job is stopped before it has a run, so that it can be started again.
    pub fn drive(self, frame: Frame, stop: &Stop) -> Result<Returned> {
        let (Frame { draft, task, lineage }, tree) = (frame, self.tree);
        let (is_root, is_job) = (lineage.depth == 0, tree.recorder.tenure.is_job());
        let stop = stop.with_cancel_file(recover::cancel_file(tree.workspace(), draft.run.run_id));
        let makes_calls = task
            .as_ref()
            .is_ok_and(|task| !task.tool.callees().is_empty() || task.tool.mode() == Mode::Agent);
        let record = Record::new(&tree.recorder, draft);
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.admit_and_attempt(&record, &task?, &lineage, &stop)));
        if is_root {
            // While the run is still open, so that recovery finds the servers if this process dies first.
            tree.mcp_servers.close();
        }
        let returned = match outcome.unwrap_or_else(|_| Err(Error::own_fault())) {
            Ok(Outcome::Output(output)) => {
                record.amend(|run| run.output = output);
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
        let Some(admission) = gate::admit(self.tree, record, task, lineage, stop)? else {
            // The gate can ask again of a run that had begun, whose place must be kept.
            record.load_bookmarks()?;
            return Ok(Outcome::Parked);
        };
        let mut is_resumed = record.amend(|run| run.started_at.is_some());
        if is_resumed {
            record.load_bookmarks()?;
        }
        record.amend(|run| {
            run.started_at.get_or_insert_with(clock::now);
            run.container_slug = admission.container_slug();
            (run.status, run.hint, run.attempts) = (Status::Running, None, run.attempts.max(1));
        });
        record.save()?;

        let start = Instant::now();
        let outcome = loop {
            let (outcome, advice) = self.attempt(&admission, record, stop, std::mem::take(&mut is_resumed));
            let error = match outcome {
                Err(error)
                    if matches!(error.code, Code::Failed | Code::TimedOut | Code::Storage)
                        && !stop.has_fired() =>
                {
                    error
                }
                outcome => break outcome,
            };
            let made = record.amend(|run| run.attempts);
            let Some(delay) = task.tool.retry.and_then(|retry| delay_before_retry(retry, made, advice, stop))
            else {
                break Err(error);
            };
            let error = &self.tree.recorder.mask.error(error);
            record.amend(|run| {
                run.output = Value::Null;
                self.tree.recorder.door.send(Update::Retrying { run, error, delay });
            });
            if let Err(stopped) = stop.sleep(delay) {
                break Err(stopped);
            }
            record.start_over();
        };
        record.amend(|run| {
            let seconds = run.duration_seconds.unwrap_or(0.0) + start.elapsed().as_secs_f64();
            run.duration_seconds = Some((seconds * 1e6).round() / 1e6);
        });
        outcome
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
fn delay_before_retry(retry: Retry, made: u32, advice: RetryAdvice, stop: &Stop) -> Option<Duration> {
    let backoff = retry.delay.duration().saturating_mul(2u32.saturating_pow(made - 1));
    match advice {
        _ if made >= retry.attempts => None,
        RetryAdvice::None => Some(backoff),
        // Waiting into a caller's deadline would hide the reason behind "timed out".
        RetryAdvice::After(wait) if wait <= stop.remaining().unwrap_or(wait).min(limits::HTTP_RETRY_WAIT) => {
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
    let (card_id, is_cut) = permit.amend(|run| (run.card_id.clone(), run.output_truncated));
    if tool.produces.is_some() {
        let missing = || {
            Error::failed("it ended without writing a card")
                .hint("its `produces: card` says that it writes one")
        };
        let card_id = card_id.ok_or_else(missing)?;
        if tool.mode() == Mode::Agent {
            output =
                permit.tree().recorder.session.journal()?.card_content(&card_id)?.ok_or_else(missing)?.into();
        }
    }
    let fault = match &tool.output_schema {
        _ if is_cut && permit.needs_whole_output() => Some(too_large()),
        Some(schema) => schema_fault(schema, &output),
        None => None,
    };
    let Some(fault) = fault else { return Ok(output) };
    permit.amend(|run| run.output = output);
    Err(fault)
}
