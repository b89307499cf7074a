//! Limits how many of a tree's calls run at once, as make's job slots do.
//!
//! A call slot is the right to have one call running. A run passes its own slot on to its first call, so nested lists
//! cannot starve each other, and further calls take theirs from here. A call that waits gives its slot back. Of several
//! lists that want a slot, the one whose call has the longest critical path gets it.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::frontend::{Frontend, Update};
use crate::bell::Bell;
use crate::error::Result;
use crate::stop::Stop;

pub struct CallSlots<'a> {
    most: usize,
    frontend: Frontend<'a>,
    usage: Mutex<CallSlotUsage>,
}

struct CallSlotUsage {
    taken: usize,
    /// How many calls are done waiting and want their slots back. They go before new calls.
    returning: usize,
    /// The bells to ring when a slot comes free.
    bells: Vec<Bell>,
    /// For each list that wants a slot, by the id of its bell: the critical path of the call that it would start.
    reservations: BTreeMap<usize, u32>,
}

/// The slot of one call. The call has it again when this is dropped, even if the tree then has one too many: a call
/// that was stopped while it waited only has to end.
pub struct CallSlotGuard<'a> {
    call_slots: &'a CallSlots<'a>,
    is_held: bool,
}

impl<'a> CallSlots<'a> {
    /// The root has a slot from the start.
    pub fn new(most: usize, frontend: Frontend<'a>) -> Self {
        let usage = CallSlotUsage {
            taken: 1,
            returning: 0,
            bells: Vec::new(),
            reservations: BTreeMap::new(),
        };
        Self {
            most,
            frontend,
            usage: Mutex::new(usage),
        }
    }

    /// Takes a slot for a call whose critical path is `path_length`. If there is none, `bell` rings when there may be
    /// one.
    pub fn try_take(&self, bell: &Bell, path_length: u32) -> bool {
        let mut usage = self.usage.lock();
        if usage.taken + usage.returning < self.most && !usage.is_outranked(bell, path_length) {
            self.take(&mut usage);
            self.set_reservation(&mut usage, bell, 0);
            return true;
        }
        self.set_reservation(&mut usage, bell, path_length);
        if usage.bells.iter().all(|other| other.id() != bell.id()) {
            usage.bells.push(bell.clone());
        }
        false
    }

    pub fn give_back(&self) {
        let mut usage = self.usage.lock();
        usage.taken -= 1;
        if usage.taken == 0 && usage.bells.is_empty() {
            self.frontend.send(Update::Idle(true));
        }
        usage.ring_bells();
    }

    /// Keeps the next free slot from calls whose critical path is shorter than `path_length`. A list that wants none
    /// passes 0.
    pub fn reserve(&self, bell: &Bell, path_length: u32) {
        self.set_reservation(&mut self.usage.lock(), bell, path_length);
    }

    /// Whether a slot should go to another call, and not to one of this list whose critical path is `path_length`.
    pub fn is_wanted_elsewhere(&self, bell: &Bell, path_length: u32) -> bool {
        let usage = self.usage.lock();
        usage.returning > 0 || usage.is_outranked(bell, path_length)
    }

    fn set_reservation(&self, usage: &mut CallSlotUsage, bell: &Bell, path_length: u32) {
        let before = match path_length {
            0 => usage.reservations.remove(&bell.id()),
            _ => usage.reservations.insert(bell.id(), path_length),
        };
        // Another list may have stood back for this one.
        if before > Some(path_length) && usage.taken < self.most {
            usage.ring_bells();
        }
    }

    /// A guard for the slot that a call holds already, by which it can give the slot back while it waits.
    pub fn own(&self) -> CallSlotGuard<'_> {
        CallSlotGuard {
            call_slots: self,
            is_held: true,
        }
    }

    fn take(&self, usage: &mut CallSlotUsage) {
        usage.taken += 1;
        if usage.taken == 1 {
            self.frontend.send(Update::Idle(false));
        }
    }
}

impl CallSlotUsage {
    fn is_outranked(&self, bell: &Bell, path_length: u32) -> bool {
        self.reservations
            .iter()
            .any(|(other, reserved)| *other != bell.id() && *reserved > path_length)
    }

    fn ring_bells(&mut self) {
        for bell in self.bells.drain(..) {
            bell.ring();
        }
    }
}

impl CallSlotGuard<'_> {
    pub fn give_back(&mut self) {
        if std::mem::take(&mut self.is_held) {
            self.call_slots.give_back();
        }
    }

    /// Returns whether the call has a slot now.
    pub fn try_take(&mut self) -> bool {
        let mut usage = self.call_slots.usage.lock();
        if !self.is_held && usage.taken < self.call_slots.most {
            self.call_slots.take(&mut usage);
            self.is_held = true;
        }
        self.is_held
    }

    /// Sleeps on `bell` until the call has a slot.
    pub fn take(&mut self, bell: &Bell, stop: &Stop) -> Result<()> {
        while !self.try_take() {
            let mut usage = self.call_slots.usage.lock();
            if usage.taken >= self.call_slots.most {
                usage.bells.push(bell.clone());
                usage.returning += 1;
                drop(usage);
                let waited = stop.wait(bell, Duration::MAX);
                let has_slot = waited.is_ok() && self.try_take();
                let mut usage = self.call_slots.usage.lock();
                usage.returning -= 1;
                if has_slot || waited.is_err() {
                    // A new call may have stood back for this one.
                    usage.ring_bells();
                }
                waited?;
            }
        }
        Ok(())
    }
}

impl Drop for CallSlotGuard<'_> {
    fn drop(&mut self) {
        if !self.is_held {
            self.call_slots.take(&mut self.call_slots.usage.lock());
        }
    }
}
