//! Takes one run through the gate, its lock, its attempts and its `finally`, until it ends or parks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::children::Children;
use super::cleanup::{Debt, WorkResult};
use super::deps::{self, Share};
use super::executor::{Calls, Executor, Outcome};
use super::frontend::Update;
use super::gate::{self, Admission, Permit, RetryAdvice};
use super::launcher::{Driven, Frame};
use super::output::{schema_fault, too_large};
use super::record::{Draft, Record};
use super::streams::Streams;
use super::task::{Age, Halt, Lineage, Task};
use super::tree::Tree;
use super::{earlier, freshness, lock, recover, resending};
use crate::domain::{Ending, Mode, Retry, Run, SkipReason, State, Status};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::sql::Durability;
use crate::stop::Stop;

/// The bookmark of how a run's own work ended, while its `finally` is parked.
const FINISHED_WORK: &str = "ended";

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub tree: &'a Tree<'a>,
    pub executor: &'a dyn Executor,
}

/// The result of a run's attempts, in a form that can be stored.
#[derive(Serialize, Deserialize)]
struct FinishedWork {
    status: Status,
    output: Value,
    error: Option<String>,
    hint: Option<String>,
    skip_reason: Option<SkipReason>,
}

impl Driver<'_> {
    /// Gives the root as it has ended or parked.
    pub fn drive_root(
        self,
        draft: Draft,
        task: Task,
        lineage: Lineage,
        stop: &Stop,
    ) -> Result<Run> {
        let workspace = self.tree.workspace();
        let own_stop = stop.with_cancel_file(recover::cancel_file(workspace, draft.run.run_id));
        let is_by_hand = self.tree.recorder.frontend.is_by_hand;
        workspace.supplies.attend(own_stop, is_by_hand);
        let frame = Frame {
            draft,
            task: Ok(task),
            lineage,
            sharing: None,
        };
        let root = match self.drive(frame, stop)? {
            Driven::Ended(returned) => returned.run,
            Driven::Parked(frame, _) => frame.draft.run,
        };
        // The run has its status whatever becomes of this, which the next run would repeat.
        let _ = recover::apply_retention(self.tree.recorder.session);
        Ok(root)
    }

    /// Whatever goes wrong in the run becomes its status. This fails only when that cannot be written, or
    /// when a job is stopped before it has a run, so that it can be started again.
    fn drive(self, mut frame: Frame, stop: &Stop) -> Result<Driven> {
        let recorder = &self.tree.recorder;
        if let Some(sharing) = &frame.sharing {
            match deps::share(self.tree, frame.draft, sharing, stop)? {
                Share::Result(returned) => return Ok(Driven::Ended(returned.into())),
                Share::Parked(draft, blocker) => {
                    frame.draft = draft;
                    return Ok(Driven::Parked(frame.into(), vec![blocker]));
                }
                Share::Lead(draft) => frame.draft = draft,
            }
            frame.sharing = None;
        }
        // A call that was denied while it was parked has been ended by whoever denied it.
        if frame.draft.run.state == State::AwaitingApproval
            && let Some(stored) = self.tree.store().run(frame.draft.run.run_id)?
            && stored.status().is_final()
        {
            recorder.frontend.send(Update::Changed(&stored));
            let returned = earlier::returned(recorder, stored, Age::NEW)?;
            return Ok(Driven::Ended(returned.into()));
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
                        return Ok(Driven::Parked(frame.into(), blockers));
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
                    for doubt in self.tree.doubts.lock().iter() {
                        if !error.message.contains(doubt) {
                            error.message = format!("{error}; {doubt}");
                        }
                    }
                }
                record.fail(error)?
            }
        };
        Ok(Driven::Ended(returned.into()))
    }

    /// Executes the run from its start, which for one that has begun means going on from its records.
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
            // The gate can ask again about a run that had begun, and parking there must not lose its place.
            record.load_bookmarks()?;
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
            self.pay_debt(&admission, record)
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

    fn attempts(
        self,
        admission: &Admission,
        record: &Record,
        stop: &Stop,
        mut is_resumed: bool,
    ) -> Result<Outcome, Halt> {
        loop {
            let mut permit = admission.permit(record, stop, is_resumed);
            resending::note_attempt(self.tree, permit.tool(), permit.run_id());
            let streams = Streams::begin(&permit);
            let error = match self.attempt(&mut permit) {
                Err(Halt::Failed(error)) => error,
                outcome => {
                    streams.end(&permit)?;
                    return outcome;
                }
            };
            let Some(delay) = delay_before_retry(&permit, &error, stop) else {
                streams.end(&permit)?;
                return Err(error.into());
            };
            if resending::would_happen(self.tree, &record.run())? {
                streams.end(&permit)?;
                let hint = "it was not tried again, because the server may have acted on a request; \
                    if sending it twice does no harm, give the request's tool `idempotent: true`";
                return Err(error.hint(hint).into());
            }
            let is_output_dropped = match streams.rewind(&permit) {
                Ok(is_dropped) => is_dropped,
                Err(why) => {
                    streams.end(&permit)?;
                    let hint = format!("it was not tried again, because {why}");
                    return Err(error.hint(hint).into());
                }
            };
            record.update(|run| run.output = Value::Null);
            self.tree.recorder.frontend.send(Update::Retrying {
                run: &record.run(),
                error: &self.tree.recorder.mask.error(error),
                delay,
                is_output_dropped,
            });
            if !self.tree.workspace().policy.skips_retry_delays {
                stop.sleep(delay)?;
            }
            record.start_over()?;
            is_resumed = false;
        }
    }

    fn attempt(self, permit: &mut Permit) -> Result<Outcome, Halt> {
        let drive = |frame, stop: &Stop| self.drive(frame, stop);
        let outcome = std::thread::scope(|threads| {
            let mut children = Children::new(self.tree, permit, threads, &drive)?;
            let outcome = self.executor.execute(permit, &mut children);
            freshness::note_calls(permit.record(), children.made());
            children.finish(outcome)
        })?;
        match outcome {
            Outcome::Output(output) => Ok(Outcome::Output(check_output(permit, output)?)),
            skipped => Ok(skipped),
        }
    }

    /// Makes the attempts, unless those ended before the run parked, and then does the `finally` if that is owed.
    fn work_and_clean_up(
        self,
        admission: &Admission,
        record: &Record,
        stop: &Stop,
        is_resumed: bool,
    ) -> Result<Outcome, Halt> {
        let work = match record.bookmark(FINISHED_WORK)? {
            Some(work) => work,
            None => match self.attempts(admission, record, stop, is_resumed) {
                Ok(outcome) => FinishedWork::of(Ok(outcome)),
                Err(Halt::Failed(error)) => FinishedWork::of(Err(error)),
                Err(parked) => return Err(parked),
            },
        };
        let store = self.tree.store();
        let run_id = record.run().run_id;
        let Some(mut debt) = store.debt_of::<Debt>(run_id)? else {
            return Ok(work.into_result()?);
        };
        // A mode can find that there is nothing to do only after it has begun.
        if work.status == Status::Skipped && record.run().attempts == 1 {
            self.settle_debt(record)?;
            return Ok(work.into_result()?);
        }
        let mask = &self.tree.recorder.mask;
        debt.outcome = Some(WorkResult {
            status: work.status,
            error: work.error.as_deref().map(|error| mask.text(error)),
        });
        // Without this note, a later process sees the run's own ending as the outcome.
        let _ = store.write(Durability::Normal, |tx| tx.put_debt(&record.run(), &debt));

        let exit_code = record.run().exit_code;
        record.update(|run| run.exit_code = None);
        let cleaned = self.clean_up(admission, record, &debt);
        record.update(|run| {
            if run.exit_code.is_none() || !work.status.is_success() {
                run.exit_code = exit_code;
            }
        });
        match cleaned {
            Ok(()) => Ok(work.into_result()?),
            Err(Halt::Parked(blockers)) => {
                record.set_bookmark(FINISHED_WORK, &work);
                Err(Halt::Parked(blockers))
            }
            Err(Halt::Failed(second)) => match work.into_result() {
                Ok(_) => Err(second.into()),
                Err(mut first) => {
                    first.message = format!("{first}; and then {second}");
                    Err(first.into())
                }
            },
        }
    }

    /// The whole work of a run that was queued because another ended without its `finally`.
    fn pay_debt(self, admission: &Admission, record: &Record) -> Result<Outcome, Halt> {
        let debt = self.tree.store().debt_of(record.run().run_id)?;
        let given_up = || Error::new(Code::Cancelled, "cancelled");
        self.clean_up(admission, record, &debt.ok_or_else(given_up)?)?;
        Ok(Outcome::Output(Value::Null))
    }

    /// The debt stays if the steps did not get their turn: for other values, a signal or a full disk.
    fn clean_up(self, admission: &Admission, record: &Record, debt: &Debt) -> Result<(), Halt> {
        if let Some(values) = &debt.values {
            values.check(self.tree.workspace())?;
        }
        let work = debt.outcome.as_ref().ok_or_else(Error::own_fault)?;
        let permit = admission.cleanup_permit(record);
        let drive = |frame, stop: &Stop| self.drive(frame, stop);
        let cleaned = std::thread::scope(|threads| {
            let mut children = Children::new(self.tree, &permit, threads, &drive)?;
            let cleaned = self.executor.clean_up(&permit, work, &mut children);
            children.finish(cleaned)
        });
        let error = match cleaned {
            Ok(()) => return Ok(self.settle_debt(record)?),
            Err(Halt::Failed(error)) => error,
            Err(parked) => return Err(parked),
        };
        let was_signalled =
            matches!(permit.stop().check(), Err(why) if why.code == Code::Cancelled);
        if !was_signalled && error.code != Code::Storage {
            self.settle_debt(record)?;
        }
        Err(error.within("finally").into())
    }

    fn settle_debt(self, record: &Record) -> Result<()> {
        let run_id = record.run().run_id;
        let store = self.tree.store();
        let settle = || store.write(Durability::Normal, |tx| tx.settle_debt(run_id));
        self.tree.recorder.persistently(settle)
    }
}

impl FinishedWork {
    fn of(result: Result<Outcome>) -> Self {
        let mut work = Self {
            status: Status::Completed,
            output: Value::Null,
            error: None,
            hint: None,
            skip_reason: None,
        };
        match result {
            Ok(Outcome::Output(output)) => work.output = output,
            Ok(Outcome::Skipped(reason, why)) => {
                work.status = Status::Skipped;
                work.skip_reason = Some(reason);
                work.hint = Some(why);
            }
            Err(error) => {
                work.status = Ending::of_error(&error).status();
                work.error = Some(error.message);
                work.hint = error.hint;
            }
        }
        work
    }

    fn into_result(self) -> Result<Outcome> {
        let code = match self.status {
            Status::Completed => return Ok(Outcome::Output(self.output)),
            Status::Skipped => {
                let reason = self.skip_reason.unwrap_or(SkipReason::Other);
                return Ok(Outcome::Skipped(reason, self.hint.unwrap_or_default()));
            }
            Status::Denied => Code::Denied,
            Status::TimedOut => Code::TimedOut,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        Err(Error::new(code, self.error.unwrap_or_default()).maybe_hint(self.hint))
    }
}

/// `None` when there is to be no other attempt. `stop` is the run's, which outlasts the attempt's timeout.
fn delay_before_retry(permit: &Permit, error: &Error, stop: &Stop) -> Option<Duration> {
    let retry: &Retry = permit.tool().retry.as_ref()?;
    let run = permit.run();
    let can_pass = matches!(error.code, Code::Failed | Code::TimedOut | Code::Storage);
    let has_listed_code = retry.exit_codes.is_empty()
        || run
            .exit_code
            .is_some_and(|code| retry.exit_codes.contains(&code));
    if !can_pass || !has_listed_code || run.attempts >= retry.attempts || stop.has_fired() {
        return None;
    }
    let factor = 2u32.saturating_pow(run.attempts - 1);
    let mut backoff = retry.delay.duration().saturating_mul(factor);
    if let Some(longest) = retry.max_delay {
        backoff = backoff.min(longest.duration());
    }
    // Waiting into a caller's deadline would hide the reason behind "timed out".
    let time_left = stop.remaining().unwrap_or(Duration::MAX);
    match permit.advice() {
        RetryAdvice::None => Some(backoff),
        RetryAdvice::After(wait) if wait <= time_left.min(limits::HTTP_RETRY_WAIT) => {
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
    if tool.produces.is_some() {
        let missing = || {
            Error::failed("it ended without writing a card")
                .hint("its `produces: card` says that it writes one")
        };
        let card_id = permit.run().card_id.clone().ok_or_else(missing)?;
        if tool.mode() == Mode::Agent {
            let journal = permit.tree().recorder.session.journal()?;
            output = journal.card_content(&card_id)?.ok_or_else(missing)?.into();
        }
    }
    let is_cut = permit.run().output_truncated;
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
