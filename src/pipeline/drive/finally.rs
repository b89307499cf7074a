//! Runs a tool's `finally`: after its attempts, or as a queued clean-up.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Driver;
use crate::domain::{Ending, SkipReason, Status};
use crate::error::{Code, Error, Result};
use crate::pipeline::children::Children;
use crate::pipeline::cleanup::{PendingCleanup, WorkResult};
use crate::pipeline::executor::Outcome;
use crate::pipeline::gate::Admission;
use crate::pipeline::record::Record;
use crate::pipeline::task::Halt;
use crate::sql::Durability;
use crate::stop::Stop;

/// The checkpoint that holds how a run's own work ended, while its `finally` is parked.
const FINISHED_WORK: &str = "ended";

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
    /// Makes the attempts, unless those ended before the run parked, and then runs the `finally` if that is pending.
    pub(super) fn work_and_clean_up(
        self,
        admission: &Admission,
        record: &Record,
        stop: &Stop,
        is_resumed: bool,
    ) -> Result<Outcome, Halt> {
        let work = match record.checkpoint(FINISHED_WORK)? {
            Some(work) => work,
            None => match self.attempts(admission, record, stop, is_resumed) {
                Ok(outcome) => FinishedWork::of(Ok(outcome)),
                Err(Halt::Failed(error)) => FinishedWork::of(Err(error)),
                Err(parked) => return Err(parked),
            },
        };

        let store = self.tree.store();
        let run_id = record.run().run_id;
        let Some(mut pending) = store.pending_cleanup_of::<PendingCleanup>(run_id)? else {
            return Ok(work.into_result()?);
        };
        // A mode can find that there is nothing to do only after it has begun.
        if work.status == Status::Skipped && record.run().attempts == 1 {
            self.mark_cleaned_up(record)?;
            return Ok(work.into_result()?);
        }

        let mask = &self.tree.recorder.mask;
        pending.outcome = Some(WorkResult {
            status: work.status,
            error: work.error.as_deref().map(|error| mask.text(error)),
        });
        // If this write fails, a later process takes the run's own ending for the outcome.
        let _ = store.write(Durability::Normal, |tx| {
            tx.put_pending_cleanup(&record.run(), &pending)
        });

        let exit_code = record.run().exit_code;
        record.update(|run| run.exit_code = None);
        let cleaned = self.clean_up(admission, record, &pending);
        record.update(|run| {
            if run.exit_code.is_none() || !work.status.is_success() {
                run.exit_code = exit_code;
            }
        });

        match cleaned {
            Ok(()) => Ok(work.into_result()?),
            Err(Halt::Parked(blockers)) => {
                record.set_checkpoint(FINISHED_WORK, &work);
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
    pub(super) fn run_queued_cleanup(
        self,
        admission: &Admission,
        record: &Record,
    ) -> Result<Outcome, Halt> {
        let pending = self.tree.store().pending_cleanup_of(record.run().run_id)?;
        let given_up = || Error::new(Code::Cancelled, "cancelled");
        self.clean_up(admission, record, &pending.ok_or_else(given_up)?)?;
        Ok(Outcome::Output(Value::Null))
    }

    /// Runs the `finally` steps. The clean-up stays pending if they could not run: because a variable has another
    /// value, or after a signal, or on a full disk.
    fn clean_up(
        self,
        admission: &Admission,
        record: &Record,
        pending: &PendingCleanup,
    ) -> Result<(), Halt> {
        if let Some(values) = &pending.values {
            values.check(self.tree.workspace())?;
        }
        let work = pending.outcome.as_ref().ok_or_else(Error::own_fault)?;
        let permit = admission.cleanup_permit(record);
        let drive = |frame, stop: &Stop| self.drive(frame, stop);
        let cleaned = std::thread::scope(|threads| {
            let mut children = Children::new(self.tree, &permit, threads, &drive)?;
            let cleaned = self.executor.clean_up(&permit, work, &mut children);
            children.finish(cleaned)
        });

        let error = match cleaned {
            Ok(()) => return Ok(self.mark_cleaned_up(record)?),
            Err(Halt::Failed(error)) => error,
            Err(parked) => return Err(parked),
        };
        let was_signalled =
            matches!(permit.stop().check(), Err(why) if why.code == Code::Cancelled);
        if !was_signalled && error.code != Code::Storage {
            self.mark_cleaned_up(record)?;
        }
        Err(error.within("finally").into())
    }

    fn mark_cleaned_up(self, record: &Record) -> Result<()> {
        let run_id = record.run().run_id;
        let store = self.tree.store();
        let settle = || store.write(Durability::Normal, |tx| tx.remove_pending_cleanup(run_id));
        self.tree.recorder.retry_write(settle)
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
