//! Runs a schedule's slot, or records why it is not run.

use super::Performer;
use crate::clock::Timestamp;
use crate::domain::{CatchUp, Overlap, Trigger};
use crate::error::Result;
use crate::limits;
use crate::queue::fire::Firing;
use crate::queue::notice::Notice;
use crate::queue::stale;
use crate::sql::Durability;
use crate::store::{MissedSlots, Slot, SlotState, UndoneDay};
use crate::workspace::delay_of;

impl Performer<'_> {
    pub(super) fn fire_slot(&self, time: Timestamp) -> Result<()> {
        let store = &self.session.store;
        let Some(slot) = store.slot(&self.job.name, time)? else {
            return self.finish();
        };
        if store.is_trigger_away(&self.job.name)? {
            return store.write(Durability::Normal, |tx| tx.release_job(self.job));
        }

        // A trigger whose tool is disabled still wants its work done.
        let mut still_owed = None;
        let (state, reason) = match self.trigger()? {
            Err(reason) => {
                let trigger = store.trigger(&self.job.name)?.map(|entry| entry.definition);
                still_owed = trigger.filter(|trigger| trigger.enabled && !trigger.is_for_events());
                (SlotState::Skipped, reason)
            }
            Ok(trigger) if self.is_too_late(&trigger, &slot) => {
                (SlotState::Missed, why_missed(CatchUp::None))
            }
            Ok(trigger) if store.is_slot_done(&trigger.name, time)? => {
                (SlotState::Skipped, "a backfill had made it up".into())
            }
            Ok(trigger) if store.open_run_of_slot(&trigger.name, time)?.is_some() => {
                (SlotState::Skipped, "a backfill was making it up".into())
            }
            Ok(trigger) => return self.run_slot(&trigger, time),
        };
        let slot = Slot {
            state,
            run_id: None,
            reason: Some(reason),
            ..slot
        };
        self.record_not_run(&slot, time, still_owed.as_ref())
    }

    /// Runs the slot, queues the days that `redo_stale` asks for, and drops the trigger's old slots from the ledger.
    fn run_slot(&self, trigger: &Trigger, time: Timestamp) -> Result<()> {
        let run = self.fire(trigger, Firing::Slot(time))?;
        if let Err(error) = stale::redo(self.session, trigger, &Firing::Slot(time), &run) {
            self.tell(Notice::Fault(&error.within("redo_stale")));
        }

        let store = &self.session.store;
        let retention = self.session.workspace.settings.retention;
        let expired =
            retention.map(|span| store.now() - span.max(limits::CLOCK_CORRECTION).delta());
        let Some(before) = expired.max(store.end_of_old_slots(&trigger.name)?) else {
            return Ok(());
        };
        store.write(Durability::Normal, |tx| {
            tx.expire_slots(&trigger.name, before)
        })
    }

    /// Ends the job and stores `slot`. With `still_owed`, that trigger's day is also noted as undone.
    fn record_not_run(
        &self,
        slot: &Slot,
        time: Timestamp,
        still_owed: Option<&Trigger>,
    ) -> Result<()> {
        self.session.store.write(Durability::Normal, |tx| {
            tx.finish_job(self.job.run_id)?;
            tx.update_slot(slot)?;
            if tx.is_slot_done(&slot.trigger_name, time)? {
                return Ok(());
            }
            if let Some(trigger) = still_owed {
                let day = UndoneDay {
                    dates: self.dates_of(trigger, time),
                    slot: time,
                    reason: slot.reason.clone().unwrap_or_default(),
                    failed_at: None,
                };
                tx.add_undone_day(&trigger.name, &day)?;
            }
            if slot.state == SlotState::Missed || still_owed.is_some() {
                tx.note_miss(&slot.trigger_name, MissedSlots::of(slot))?;
            }
            Ok(())
        })?;
        self.tell(Notice::NotRun(slot));
        Ok(())
    }

    /// Whether the trigger wants no late runs, and the slot is late because the scheduler that planned it has died.
    fn is_too_late(&self, trigger: &Trigger, slot: &Slot) -> bool {
        let store = &self.session.store;
        let lateness = store.now() - slot.scheduled_for - delay_of(trigger);
        trigger.timing().is_some_and(|timing| {
            timing.catch_up == Some(CatchUp::None)
                && timing.overlap != Overlap::Queue
                && lateness > limits::SLOT_LATENESS.delta()
                && !store.is_alive(slot.owner)
        })
    }
}

pub fn why_missed(catch_up: CatchUp) -> String {
    match catch_up {
        CatchUp::All => {
            format!(
                "no scheduler was running, and only the last {} are caught up",
                limits::BACKLOG_SLOTS
            )
        }
        CatchUp::Within(_) => {
            format!("no scheduler reached it in time (catch_up: {catch_up})")
        }
        _ => format!("no scheduler was running (catch_up: {catch_up})"),
    }
}
