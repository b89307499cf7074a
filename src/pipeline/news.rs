//! What follows from a root's status: how its trigger stands, another try, and the events that it fires.

use serde_json::{Value, json};

use super::log_reader::LogReader;
use super::request::Origin;
use crate::domain::{Cause, Event, Kind, Name, Run, Schedule, Status};
use crate::error::Result;
use crate::events::{self, RUN_AWAITING_APPROVAL, RUN_COMPLETED, RUN_FAILED, RUN_RECOVERED};
use crate::limits;
use crate::mask::Mask;
use crate::store::{Failures, Store, Transaction};
use crate::workspace::Session;

pub struct News<'a> {
    pub tx: &'a Transaction<'a>,
    pub session: &'a Session,
    pub mask: &'a Mask,
    pub run: &'a Run,
    pub origin: &'a Origin,
    /// What `is_heard` said just before.
    pub is_heard: bool,
    /// It was cancelled because its process was stopped, which nobody chose for this run.
    pub is_cut_off: bool,
}

/// Whether a trigger's file listens for how runs end. For most runs none does.
pub fn is_heard(session: &Session) -> Result<bool> {
    session.sync_kinds(&[Kind::Trigger])?;
    session.store.has_listeners_of_runs()
}

impl News<'_> {
    /// Within the transaction that writes the status.
    pub fn spread(&self) -> Result<()> {
        let (store, run, trigger) = (self.tx, self.run, self.origin.trigger.as_ref());
        match run.status {
            Status::AwaitingApproval => self.fire(RUN_AWAITING_APPROVAL, json!({})),
            Status::Completed | Status::Skipped => self.succeeded(),
            Status::Denied if trigger.is_some() && !store.was_denied_by_someone(run.cid)? => {
                self.failed()
            }
            status if status.is_failure() || self.is_cut_off => self.failed(),
            _ => trigger.map_or(Ok(()), |trigger| store.note_other_ending(trigger)),
        }
    }

    fn succeeded(&self) -> Result<()> {
        let Self {
            tx: store,
            run,
            origin,
            ..
        } = *self;
        if run.status == Status::Completed {
            self.fire(RUN_COMPLETED, json!({}))?;
        }
        let triggers: Vec<&Name> = origin
            .trigger
            .iter()
            .chain(&origin.stands_in.triggers)
            .collect();
        if triggers.is_empty() {
            let failures = if self.is_heard {
                store.failures_by_hand_before(run)?
            } else {
                None
            };
            return failures.map_or(Ok(()), |failures| {
                self.recovered(Run::MANUAL, Some(failures))
            });
        }
        run.retry_of
            .map(|failed| store.remove_retry(failed))
            .transpose()?;
        for trigger in triggers {
            let before = store.standing(trigger)?;
            store.note_success(trigger, origin.trigger.is_none().then_some(run.run_id))?;
            self.note_slot_done(trigger)?;
            if before.failures.is_some() || before.was_told_overdue {
                self.recovered(trigger.as_str(), before.failures)?;
            }
        }
        Ok(())
    }

    fn note_slot_done(&self, trigger: &Name) -> Result<()> {
        let Some(slot) = self.origin.scheduled_for.or(self.origin.stands_in.slot) else {
            return Ok(());
        };
        let schedule = match self
            .session
            .store
            .trigger(trigger)?
            .map(|entry| entry.definition.cause)
        {
            Some(Cause::Schedule { cron, .. }) => Schedule::parse(&cron).ok(),
            _ => None,
        };
        let follows =
            |last| schedule.is_some_and(|it| it.after(last, self.origin.zone).next() == Some(slot));
        self.tx.note_slot_done(trigger, slot, follows)
    }

    fn recovered(&self, trigger: &str, failures: Option<Failures>) -> Result<()> {
        let (count, since) = (
            failures.map_or(0, |it| it.count),
            failures.map(|it| it.since),
        );
        self.fire(
            RUN_RECOVERED,
            json!({"trigger_name": trigger, "failures": count, "failing_since": since}),
        )
    }

    fn failed(&self) -> Result<()> {
        let Self {
            tx: store,
            run,
            origin,
            ..
        } = *self;
        origin
            .trigger
            .as_ref()
            .map(|trigger| store.note_failure(trigger, run.run_id))
            .transpose()?;
        let can_be_tried = run.status != Status::Denied && origin.input_loss.is_none();
        let next_try = origin
            .persistence
            .filter(|_| can_be_tried)
            .and_then(|it| it.next_try(self.session.store.now()));
        next_try
            .map(|due| store.add_retry(run.run_id, due))
            .transpose()?;
        // Of a handler that is tried for hours, the first failure and the last are news.
        let is_interim = next_try.is_some() && origin.persistence.is_some_and(|it| it.tries > 0);
        if is_interim || !self.is_heard {
            return Ok(());
        }
        let tree = store.with_children(run.clone())?;
        let culprit = culprit(&tree);
        let step = culprit.parent_run_id.map(|_| &culprit.tool_name);
        self.fire(
            RUN_FAILED,
            json!({"failed_step": step, "log_tail": end_of_log(store, culprit)}),
        )
    }

    fn fire(&self, event: &str, more: Value) -> Result<()> {
        if !self.is_heard {
            return Ok(());
        }
        let run = self.run;
        let common = json!({
            "run_id": run.run_id, "tool_name": run.tool_name, "display_name": run.display_name, "trigger_name": run.trigger_name,
            "status": run.status, "error": run.error, "exit_code": run.exit_code, "scope": run.scope, "card_id": run.card_id,
            "scheduled_for": run.scheduled_for, "duration_seconds": run.duration_seconds,
        });
        let payload = [common, more]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        events::enqueue(
            self.tx,
            self.session,
            self.mask,
            &Event::new(
                event,
                payload,
                self.origin.causes.clone(),
                self.session.store.now(),
            ),
        )
        .map(drop)
    }
}

/// The call that a failure began in. A step that failed and was then tried with success is not it.
fn culprit(run: &Run) -> &Run {
    let calls = run.children.as_deref().unwrap_or_default();
    let is_last_try = |index: usize| {
        calls[index + 1..]
            .iter()
            .all(|later| later.call != calls[index].call)
    };
    let failed = (0..calls.len())
        .filter(|&it| !calls[it].status.is_success() && is_last_try(it))
        .map(|it| &calls[it]);
    // The caller's error quotes the call that it failed by, which need not be the first that failed.
    let is_quoted = |call: &Run| {
        run.error
            .as_ref()
            .zip(call.error.as_ref())
            .is_some_and(|(own, its)| own.contains(its))
    };
    failed
        .min_by_key(|call| (call.status == Status::Cancelled, !is_quoted(call)))
        .map_or(run, culprit)
}

/// As plain text that fits in a message and in a variable. A log that cannot be read must not cost the alert.
fn end_of_log(store: &Store, run: &Run) -> String {
    let read = || -> Result<String> {
        let mut reader = LogReader::by_line(None)?;
        let calls = [run];
        reader.keep_last(store, &calls, limits::ALERT_LOG_LINES)?;
        let lines = reader
            .read(store, &calls, true)
            .map(|line| Ok(line?.text().trim_end().to_owned()));
        Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
    };
    let mut text = console::strip_ansi_codes(&read().unwrap_or_default()).replace('\r', "\n");
    text.retain(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
    text.split_off(text.ceil_char_boundary(text.len().saturating_sub(limits::ALERT_LOG_BYTES)))
}
