//! Takes claimed slots from the ledger when their turn comes, and puts right what a dead scheduler left.

use std::collections::HashSet;

use super::claim::why_missed;
use super::planner::is_late;
use crate::clock::Timestamp;
use crate::domain::{CatchUp, Cause, Overlap, RunId, Trigger};
use crate::error::Result;
use crate::sql::Durability;
use crate::store::{Slot, SlotState, Store};

/// A slot that is this process's to run.
pub struct Turn {
    pub slot: Slot,
    pub trigger: Trigger,
    pub run_id: RunId,
}

#[derive(Default)]
pub struct Taken {
    pub turns: Vec<Turn>,
    /// Slots that waited, and whose reason to run has gone.
    pub given_up: Vec<Slot>,
}

/// A slot whose run was recorded has had its run, however that ended. Any other waits again.
pub fn release_abandoned(store: &Store) -> Result<()> {
    let abandoned = || -> Result<Vec<Slot>> {
        let is_abandoned = |slot: &Slot| slot.state != SlotState::Waiting && !store.is_alive(slot.owner);
        Ok(store.open_slots()?.into_iter().filter(is_abandoned).collect())
    };
    if abandoned()?.is_empty() {
        return Ok(());
    }
    store.atomically(Durability::Normal, || {
        abandoned()?.into_iter().try_for_each(|slot| {
            let run = slot.run_id.map(|run_id| store.run(run_id)).transpose()?.flatten();
            store.update_slot(&match (slot.state, run) {
                (SlotState::Starting, None) => Slot { state: SlotState::Waiting, run_id: None, ..slot },
                _ => Slot { state: SlotState::Ran, ..slot },
            })
        })
    })
}

/// Takes up to `most` slots, oldest first, whichever scheduler claimed them.
pub fn take(store: &Store, most: usize, now: Timestamp) -> Result<Taken> {
    if most == 0 || store.open_slots()?.iter().all(|slot| slot.state != SlotState::Waiting) {
        return Ok(Taken::default());
    }
    store.atomically(Durability::Normal, || {
        let (waiting, going): (Vec<_>, Vec<_>) =
            store.open_slots()?.into_iter().partition(|slot| slot.state == SlotState::Waiting);
        let mut busy: HashSet<_> =
            going.into_iter().map(|slot| (slot.trigger_name, slot.is_catch_up)).collect();
        let mut taken = Taken::default();
        for slot in waiting {
            let entry = store.trigger(&slot.trigger_name)?.map(|entry| entry.definition);
            let Some(
                trigger @ Trigger { enabled: true, cause: Cause::Schedule { catch_up, overlap, .. }, .. },
            ) = &entry.as_ref()
            else {
                taken.give_up(
                    store,
                    slot,
                    SlotState::Skipped,
                    "the trigger was disabled or removed".into(),
                )?;
                continue;
            };
            let was_left = is_late(slot.scheduled_for, now) && !store.is_alive(slot.owner);
            if was_left && *catch_up == CatchUp::None && *overlap != Overlap::Queue {
                taken.give_up(store, slot, SlotState::Missed, why_missed(*catch_up))?;
                continue;
            }
            let is_busy = |is_catch_up| busy.contains(&(slot.trigger_name.clone(), is_catch_up));
            // Catch-up runs go one at a time even where overlap is allowed: a day may build on the one before.
            let must_wait = match overlap {
                Overlap::Allow => slot.is_catch_up && is_busy(true),
                Overlap::Skip | Overlap::Queue => is_busy(true) || is_busy(false),
            };
            if must_wait {
                continue;
            }
            busy.insert((slot.trigger_name.clone(), slot.is_catch_up));
            let run_id = RunId::generate();
            let slot =
                Slot { state: SlotState::Starting, run_id: Some(run_id), owner: store.owner()?, ..slot };
            store.update_slot(&slot)?;
            taken.turns.push(Turn { slot, trigger: (*trigger).clone(), run_id });
            if taken.turns.len() == most {
                break;
            }
        }
        Ok(taken)
    })
}

impl Taken {
    fn give_up(&mut self, store: &Store, slot: Slot, state: SlotState, reason: String) -> Result<()> {
        let slot = Slot { state, reason: Some(reason), ..slot };
        store.update_slot(&slot).map(|()| self.given_up.push(slot))
    }
}
