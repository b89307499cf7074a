//! What follows from a root's status: how its trigger stands, another try, and the events that it fires.

use serde_json::{Value, json};

use super::log_reader::LogReader;
use super::request::Origin;
use crate::domain::{Cause, Event, Kind, Name, Object, Run, Schedule, Status, trigger_label};
use crate::error::Result;
use crate::events::{self, RUN_AWAITING_APPROVAL, RUN_COMPLETED, RUN_FAILED, RUN_RECOVERED};
use crate::limits;
use crate::mask::Mask;
use crate::store::{Failures, Store, Transaction};
use crate::workspace::Session;

pub struct Publisher<'a> {
    session: &'a Session,
    mask: &'a Mask,
    pub origin: &'a Origin,
    /// Some trigger listens for how runs end. For most runs none does.
    has_listeners: bool,
    /// The root was cancelled because its process was stopped, which nobody chose for this run.
    is_cut_off: bool,
}

impl<'a> Publisher<'a> {
    /// Enough for any change but a root's stopping.
    pub fn new(session: &'a Session, mask: &'a Mask, origin: &'a Origin) -> Self {
        Self {
            session,
            mask,
            origin,
            has_listeners: false,
            is_cut_off: false,
        }
    }

    /// For a root that ends or parks. This reads the triggers' files, so it comes before the transaction.
    pub fn for_root(self, is_cut_off: bool) -> Result<Self> {
        self.session.sync_kinds(&[Kind::Trigger])?;
        Ok(Self {
            has_listeners: self.session.store.has_listeners_of_runs()?,
            is_cut_off,
            ..self
        })
    }

    pub fn publish(&self, tx: &Transaction, run: &Run) -> Result<()> {
        let trigger = self.origin.trigger_name();
        match run.status() {
            Status::AwaitingApproval => self.fire(tx, run, RUN_AWAITING_APPROVAL, json!({})),
            Status::Completed | Status::Skipped => self.succeeded(tx, run),
            Status::Denied if trigger.is_some() && !tx.was_denied_by_someone(run.cid)? => {
                self.failed(tx, run)
            }
            status if status.is_failure() || self.is_cut_off => self.failed(tx, run),
            _ => trigger.map_or(Ok(()), |trigger| tx.note_other_ending(trigger)),
        }
    }

    fn succeeded(&self, tx: &Transaction, run: &Run) -> Result<()> {
        let origin = self.origin;
        if run.status() == Status::Completed {
            self.fire(tx, run, RUN_COMPLETED, json!({}))?;
        }
        let mut triggers = Vec::from_iter(origin.trigger_name());
        triggers.extend(&origin.stands_in.triggers);
        if triggers.is_empty() {
            if self.has_listeners
                && let Some(failures) = tx.failures_by_hand_before(run)?
            {
                self.recovered(tx, run, None, Some(failures))?;
            }
            return Ok(());
        }
        if let Some(failed) = run.retry_of {
            tx.remove_retry(failed)?;
        }
        for trigger in triggers {
            let before = tx.standing(trigger)?;
            tx.note_success(trigger, origin.trigger.is_none().then_some(run.run_id))?;
            self.note_slot_done(tx, trigger)?;
            if before.failures.is_some() || before.was_told_overdue {
                self.recovered(tx, run, Some(trigger), before.failures)?;
            }
        }
        Ok(())
    }

    fn note_slot_done(&self, tx: &Transaction, trigger: &Name) -> Result<()> {
        let Some(slot) = self.origin.slot().or(self.origin.stands_in.slot) else {
            return Ok(());
        };
        let schedule = match tx.trigger(trigger)?.map(|entry| entry.definition.cause) {
            Some(Cause::Schedule { cron, .. }) => Schedule::parse(&cron).ok(),
            _ => None,
        };
        let zone = self.origin.time.zone;
        let follows = |last| schedule.is_some_and(|it| it.after(last, zone).next() == Some(slot));
        tx.note_slot_done(trigger, slot, follows)
    }

    fn recovered(
        &self,
        tx: &Transaction,
        run: &Run,
        trigger: Option<&Name>,
        failures: Option<Failures>,
    ) -> Result<()> {
        let details = json!({
            "trigger_name": trigger_label(trigger),
            "failures": failures.map_or(0, |it| it.count),
            "failing_since": failures.map(|it| it.since),
        });
        self.fire(tx, run, RUN_RECOVERED, details)
    }

    fn failed(&self, tx: &Transaction, run: &Run) -> Result<()> {
        if let Some(trigger) = &self.origin.trigger {
            tx.note_failure(&trigger.name, run.run_id)?;
            let can_be_tried = run.status() != Status::Denied && !self.origin.is_input_lost;
            if can_be_tried
                && let Some(persistence) = trigger.persistence
                && let Some(due) = persistence.next_try(tx.now())
            {
                tx.add_retry(run.run_id, due)?;
                // Of a handler that is tried for hours, only the first failure and the last fire an event.
                if persistence.tries > 0 {
                    return Ok(());
                }
            }
        }
        if !self.has_listeners {
            return Ok(());
        }
        let tree = tx.with_children(run.clone())?;
        let culprit = culprit(&tree);
        let step = (!culprit.is_root()).then_some(&culprit.tool_name);
        let details = json!({"failed_step": step, "log_tail": end_of_log(tx, culprit)});
        self.fire(tx, run, RUN_FAILED, details)
    }

    fn fire(&self, tx: &Transaction, run: &Run, event: &str, details: Value) -> Result<()> {
        if !self.has_listeners {
            return Ok(());
        }
        let common = json!({
            "run_id": run.run_id,
            "tool_name": run.tool_name,
            "display_name": run.display_name,
            "trigger_name": run.trigger_label(),
            "status": run.status(),
            "error": run.error(),
            "exit_code": run.exit_code,
            "scope": run.scope,
            "card_id": run.card_id,
            "scheduled_for": run.scheduled_for,
            "duration_seconds": run.duration_seconds,
        });
        let mut payload = Object::new();
        for part in [common, details] {
            if let Value::Object(fields) = part {
                payload.extend(fields);
            }
        }
        let event = Event::new(event, payload, self.origin.causes.clone(), tx.now());
        events::enqueue(tx, self.session, self.mask, &event)?;
        Ok(())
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
        .filter(|&it| !calls[it].status().is_success() && is_last_try(it))
        .map(|it| &calls[it]);
    // The caller's error quotes the call that it failed by, which need not be the first that failed.
    let is_quoted = |call: &Run| {
        run.error()
            .zip(call.error())
            .is_some_and(|(own, its)| own.contains(its))
    };
    failed
        .min_by_key(|call| (call.status() == Status::Cancelled, !is_quoted(call)))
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
