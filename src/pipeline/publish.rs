//! Records what follows from a root's status: the health of its trigger, another try of a handler, and the events that
//! it fires.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::diff;
use super::log_reader::LogReader;
use super::request::Origin;
use crate::clock::{Timestamp, start_of_day};
use crate::domain::{
    Ending, Event, Kind, Name, Object, Run, SkipReason, Status, Trigger, trigger_label,
};
use crate::error::Result;
use crate::events::{
    self, RUN_AWAITING_APPROVAL, RUN_COMPLETED, RUN_FAILED, RUN_RECOVERED, RUN_SLOW,
};
use crate::limits;
use crate::mask::Mask;
use crate::store::{
    FailureStreak, MissedSlots, Slot, SlotState, SlowRun, Store, Transaction, UndoneDay,
};
use crate::text::terminal;
use crate::workspace::Session;

const LOCKED_OUT: &str = "another run had its lock";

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
    /// A publisher for any change but a root's ending or parking, which needs `for_root`.
    pub fn new(session: &'a Session, mask: &'a Mask, origin: &'a Origin) -> Self {
        Self {
            session,
            mask,
            origin,
            has_listeners: false,
            is_cut_off: false,
        }
    }

    /// Prepares for a root that ends or parks. This reads the triggers' files, so call it before the transaction.
    pub fn for_root(self, is_cut_off: bool) -> Result<Self> {
        self.session.sync_kinds(&[Kind::Trigger])?;
        Ok(Self {
            has_listeners: self.session.store.has_listeners_of_runs()?,
            is_cut_off,
            ..self
        })
    }

    /// Records what follows from the root `run` having ended or parked.
    pub fn publish(&self, tx: &Transaction, run: &Run) -> Result<()> {
        let Some(ending) = run.state.ending() else {
            return self.fire(tx, run, RUN_AWAITING_APPROVAL, json!({}));
        };
        if run.status() == Status::Completed {
            self.fire(tx, run, RUN_COMPLETED, json!({}))?;
        }

        let is_locked_out = match ending {
            Ending::Skipped(reason) => *reason == SkipReason::Lock,
            Ending::Completed => !self.triggers().is_empty() && tx.has_locked_out_call(run.cid)?,
            _ => false,
        };
        if ending.shows_work_done() && !is_locked_out {
            return self.succeeded(tx, run);
        }

        let trigger = self.origin.trigger_name();
        if let Some(trigger) = trigger {
            tx.note_other_ending(trigger)?;
        }
        match ending {
            _ if is_locked_out => self.locked_out(tx, run),
            Ending::Skipped(SkipReason::NoModel | SkipReason::LogOnly) => Ok(()),
            Ending::Skipped(_) => self.found_nothing_to_do(tx, run),
            Ending::Denied(_) if trigger.is_some() && !tx.was_denied_by_someone(run.cid)? => {
                self.failed(tx, run)
            }
            _ if run.status().is_failure() || self.is_cut_off => self.failed(tx, run),
            _ => match self.origin.slot() {
                Some(slot) => {
                    let reason = format!("its run was {}", run.status());
                    self.missed(
                        tx,
                        MissedSlots {
                            is_chosen: true,
                            ..MissedSlots::at(slot, &reason)
                        },
                    )
                }
                None => Ok(()),
            },
        }
    }

    pub fn slow(&self, tx: &Transaction, run: &Run, slow: &SlowRun) -> Result<()> {
        let details = json!({
            "running_seconds": slow.running_seconds.round(),
            "usual_seconds": slow.usual_seconds,
        });
        self.fire(tx, run, RUN_SLOW, details)
    }

    /// The run's own trigger, and those on whose behalf it runs.
    fn triggers(&self) -> Vec<&Name> {
        let mut triggers = Vec::from_iter(self.origin.trigger_name());
        triggers.extend(&self.origin.stands_in.triggers);
        triggers
    }

    /// The run's own slot, or the one that it makes up for.
    fn slot(&self) -> Option<Timestamp> {
        self.origin.slot().or(self.origin.stands_in.slot)
    }

    fn succeeded(&self, tx: &Transaction, run: &Run) -> Result<()> {
        let triggers = self.triggers();
        if triggers.is_empty()
            && self.has_listeners
            && let Some(failures) = tx.failures_by_hand_before(run)?
        {
            self.recovered(tx, run, None, Some(failures))?;
        }
        for trigger in triggers {
            let before = tx.health_record(trigger)?;
            tx.note_success(trigger, self.origin.trigger.is_none().then_some(run.run_id))?;
            let was_overdue = self.settle(tx, run, trigger)?;
            if before.failures.is_some() || was_overdue {
                self.recovered(tx, run, Some(trigger), before.failures)?;
            }
        }
        Ok(())
    }

    /// The definition chose to skip this slot. That shows that the trigger fires, but not that its job works.
    fn found_nothing_to_do(&self, tx: &Transaction, run: &Run) -> Result<()> {
        for trigger in self.triggers() {
            tx.note_idle(trigger)?;
            // A later slot says nothing of those that were missed, but a backfill that has reached the last of them does.
            if let Some(miss) = tx.health_record(trigger)?.miss
                && self.slot() == Some(miss.through)
            {
                tx.forget_miss(trigger)?;
            }
            self.settle(tx, run, trigger)?;
        }
        Ok(())
    }

    /// Notes that the run's slot and day need no other run. Returns whether the trigger was reported as overdue, and no
    /// longer is.
    fn settle(&self, tx: &Transaction, run: &Run, name: &Name) -> Result<bool> {
        if let Some(failed) = run.retry_of {
            tx.remove_retry(failed)?;
        }
        tx.settle_days(name, |day| day.is_done_by(&run.scope))?;
        let trigger = tx.known_trigger(name)?;
        if let Some(trigger) = &trigger
            && let Some(slot) = self.slot().or_else(|| self.slot_of_day(run, trigger))
        {
            tx.note_slot_done(name, slot, |last| self.follows(tx, trigger, last, slot))?;
        }

        if tx.health_record(name)?.overdue_told_at.is_none() {
            return Ok(false);
        }
        if let Some(within) = trigger.and_then(|trigger| trigger.expect_success_within)
            && let Some(hanging) = tx.oldest_running_slot(name)?
            && hanging.deadline(within) < tx.now()
        {
            return Ok(false);
        }
        tx.end_overdue(name)?;
        Ok(true)
    }

    /// For a backfill by days: the trigger's slot on the run's day, if there is exactly one and it has passed.
    fn slot_of_day(&self, run: &Run, trigger: &Trigger) -> Option<Timestamp> {
        if self.origin.trigger.is_some() {
            return None;
        }
        let day = self
            .session
            .relative_dates(trigger)
            .day_of_input(&run.scope)?;
        let zone = trigger.zone().unwrap_or(self.origin.time.zone);
        let schedule = trigger.timing()?.schedule().ok()?;
        let mut slots = schedule
            .after(start_of_day(day, zone) - TimeDelta::seconds(1), zone)
            .take_while(|slot| slot.with_timezone(&zone).date_naive() == day);
        let first = slots.next()?;
        let is_only = slots.next().is_none();
        (is_only && first <= run.queued_at).then_some(first)
    }

    /// Whether `slot` comes straight after `last`, with no slot between them of this schedule or of one that it
    /// replaced.
    fn follows(
        &self,
        tx: &Transaction,
        trigger: &Trigger,
        last: Timestamp,
        slot: Timestamp,
    ) -> Result<bool> {
        let Some(Ok(schedule)) = trigger.timing().map(|timing| timing.schedule()) else {
            return Ok(false);
        };
        let zone = trigger.zone().unwrap_or(self.origin.time.zone);
        let cursor = tx.cursor(&trigger.name)?;
        let in_ledger = tx.first_slot_after(&trigger.name, last)?;
        Ok(schedule.after(last, zone).next() == Some(slot)
            && cursor.is_none_or(|cursor| cursor.earlier.is_empty())
            && in_ledger.is_none_or(|next| next >= slot))
    }

    /// The run was skipped for a lock. Its work was due and is not done, so its slot or its event is missed.
    fn locked_out(&self, tx: &Transaction, run: &Run) -> Result<()> {
        let Some(trigger) = self.origin.trigger_name() else {
            return Ok(());
        };
        let time = match self.origin.slot() {
            Some(slot) => slot,
            None if !self.origin.causes.links.is_empty() => run.queued_at,
            // Whoever fired it by hand has seen the skip.
            None => return Ok(()),
        };
        if let Some(slot) = tx.slot(trigger, time)?
            && slot.run_id == Some(run.run_id)
        {
            tx.update_slot(&Slot {
                state: SlotState::Missed,
                reason: Some(LOCKED_OUT.into()),
                ..slot
            })?;
        }
        self.missed(tx, MissedSlots::at(time, LOCKED_OUT))
    }

    fn missed(&self, tx: &Transaction, miss: MissedSlots) -> Result<()> {
        let Some(trigger) = self.origin.trigger_name() else {
            return Ok(());
        };
        // A forced backfill may repeat a slot that is done.
        if self.origin.slot().is_some() && tx.is_slot_done(trigger, miss.scheduled_for)? {
            return Ok(());
        }
        self.leave_day_undone(tx, &miss.reason, false)?;
        tx.note_miss(trigger, miss)
    }

    fn leave_day_undone(&self, tx: &Transaction, reason: &str, has_failed: bool) -> Result<()> {
        if let Some(name) = self.origin.trigger_name()
            && let Some(slot) = self.origin.slot()
            && let Some(trigger) = tx.known_trigger(name)?
        {
            let day = UndoneDay {
                dates: self
                    .session
                    .relative_dates(&trigger)
                    .dates_on(self.origin.time.today),
                slot,
                reason: reason.into(),
                failed_at: has_failed.then(|| tx.now()),
            };
            tx.add_undone_day(name, &day)?;
        }
        Ok(())
    }

    fn recovered(
        &self,
        tx: &Transaction,
        run: &Run,
        trigger: Option<&Name>,
        failures: Option<FailureStreak>,
    ) -> Result<()> {
        let details = json!({
            "trigger_name": trigger_label(trigger),
            "failures": failures.map_or(0, |failures| failures.count),
            "failing_since": failures.map(|failures| failures.since),
        });
        self.fire(tx, run, RUN_RECOVERED, details)
    }

    fn failed(&self, tx: &Transaction, run: &Run) -> Result<()> {
        if let Some(trigger) = &self.origin.trigger {
            tx.note_failure(&trigger.name, run.run_id)?;
            self.leave_day_undone(tx, "its run failed", true)?;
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
        let details = json!({
            "failed_step": step,
            "log_tail": end_of_log(tx, self.mask, culprit),
            "changed": diff::since_last_success(self.session, self.mask, run),
        });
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

/// The call that the failure of `run` began in.
fn culprit(run: &Run) -> &Run {
    run.failed_calls().first().copied().map_or(run, culprit)
}

/// The last lines of a run's log, as plain text that fits in a message and in a variable. It is empty if the log cannot
/// be read, since that must not cost the alert.
fn end_of_log(store: &Store, mask: &Mask, run: &Run) -> String {
    let read = || -> Result<String> {
        let mut reader = LogReader::by_line(None)?;
        let calls = [run];
        reader.keep_last(store, &calls, limits::ALERT_LOG_LINES)?;
        let lines = reader
            .read(store, &calls, true)
            .map(|line| Ok(line?.text().trim_end().to_owned()));
        Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
    };
    // Mask again: removing the colour codes can join the parts of a secret.
    let mut text = mask.text(terminal::as_shown(&read().unwrap_or_default()).trim_end());
    text.split_off(text.ceil_char_boundary(text.len().saturating_sub(limits::ALERT_LOG_BYTES)))
}
