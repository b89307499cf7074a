//! Makes a run's attempts: checks the output of each, and decides whether another follows.

use std::time::Duration;

use serde_json::Value;

use super::Driver;
use crate::domain::{Mode, Retry};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::pipeline::children::Children;
use crate::pipeline::executor::{Calls, Outcome};
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::{Admission, Permit, RetryAdvice};
use crate::pipeline::output::{schema_fault, too_large};
use crate::pipeline::record::Record;
use crate::pipeline::streams::Streams;
use crate::pipeline::task::Halt;
use crate::pipeline::{freshness, resending};
use crate::stop::Stop;

impl Driver<'_> {
    /// Makes attempts until one succeeds or parks, or no other may follow.
    pub(super) fn attempts(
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
            if resending::would_resend(self.tree, &record.run())? {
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
            freshness::note_calls(permit.record(), children.artifacts());
            children.finish(outcome)
        })?;
        match outcome {
            Outcome::Output(output) => Ok(Outcome::Output(check_output(permit, output)?)),
            skipped => Ok(skipped),
        }
    }
}

/// How long to wait before the next attempt, or `None` if there is to be none. `stop` is the run's, which outlasts the
/// attempt's timeout.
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

/// Holds an attempt's output to the tool's `produces` and `output_schema`.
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
