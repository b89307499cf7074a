//! How many of a tree's calls may be at work at once.
//!
//! A place is the right to have one call going. A run passes its own place on to its first call, so nested lists
//! cannot starve each other, and further calls take theirs from here. A call that waits gives its place back.

use std::time::Duration;

use parking_lot::Mutex;

use super::frontend::{Frontend, Update};
use crate::bell::Bell;
use crate::error::Result;
use crate::stop::Stop;

pub struct Places<'a> {
    most: usize,
    frontend: Frontend<'a>,
    usage: Mutex<Usage>,
}

struct Usage {
    taken: usize,
    /// Calls that are done waiting. They go before new ones.
    returning: usize,
    /// To be rung when a place comes free.
    bells: Vec<Bell>,
}

/// The place of one call. The call has it again when this is dropped, even if the tree then has one too many: a call
/// that was stopped while it waited only has to end.
pub struct OwnPlace<'a> {
    places: &'a Places<'a>,
    is_held: bool,
}

impl<'a> Places<'a> {
    /// The root has one from the start.
    pub fn new(most: usize, frontend: Frontend<'a>) -> Self {
        let usage = Usage {
            taken: 1,
            returning: 0,
            bells: Vec::new(),
        };
        Self {
            most,
            frontend,
            usage: Mutex::new(usage),
        }
    }

    /// If there is no place, `bell` rings when there may be one.
    pub fn try_take(&self, bell: &Bell) -> bool {
        let mut usage = self.usage.lock();
        if usage.taken + usage.returning < self.most {
            self.take(&mut usage);
            return true;
        }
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

    pub fn has_returning_calls(&self) -> bool {
        self.usage.lock().returning > 0
    }

    /// For a call that has a place, and may give it back while it waits.
    pub fn own(&self) -> OwnPlace<'_> {
        OwnPlace {
            places: self,
            is_held: true,
        }
    }

    fn take(&self, usage: &mut Usage) {
        usage.taken += 1;
        if usage.taken == 1 {
            self.frontend.send(Update::Idle(false));
        }
    }
}

impl Usage {
    fn ring_bells(&mut self) {
        for bell in self.bells.drain(..) {
            bell.ring();
        }
    }
}

impl OwnPlace<'_> {
    pub fn give_back(&mut self) {
        if std::mem::take(&mut self.is_held) {
            self.places.give_back();
        }
    }

    /// Says whether the call has a place now.
    pub fn try_take(&mut self) -> bool {
        let mut usage = self.places.usage.lock();
        if !self.is_held && usage.taken < self.places.most {
            self.places.take(&mut usage);
            self.is_held = true;
        }
        self.is_held
    }

    /// Sleeps on `bell` until the call has a place.
    pub fn take(&mut self, bell: &Bell, stop: &Stop) -> Result<()> {
        while !self.try_take() {
            let mut usage = self.places.usage.lock();
            if usage.taken >= self.places.most {
                usage.bells.push(bell.clone());
                usage.returning += 1;
                drop(usage);
                let waited = stop.wait(bell, Duration::MAX);
                let has_place = waited.is_ok() && self.try_take();
                let mut usage = self.places.usage.lock();
                usage.returning -= 1;
                if has_place || waited.is_err() {
                    // A new call may have stood back for this one.
                    usage.ring_bells();
                }
                waited?;
            }
        }
        Ok(())
    }
}

impl Drop for OwnPlace<'_> {
    fn drop(&mut self) {
        if !self.is_held {
            self.places.take(&mut self.places.usage.lock());
        }
    }
}
