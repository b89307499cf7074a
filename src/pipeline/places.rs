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
    /// Calls that are done waiting. They may hold a lock by now, so they go before new ones.
    returning: usize,
    /// To be rung when a place comes free.
    bells: Vec<Bell>,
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
        for bell in usage.bells.drain(..) {
            bell.ring();
        }
    }

    pub fn has_returning_calls(&self) -> bool {
        self.usage.lock().returning > 0
    }

    /// Runs `wait` without the caller's place, and then waits for one. A call that is stopped gets one at once, since
    /// it only has to end.
    pub fn lend_during<T>(&self, stop: &Stop, wait: impl FnOnce() -> Result<T>) -> Result<T> {
        self.give_back();
        let mut result = wait();
        let bell = Bell::default();
        let mut usage = self.usage.lock();
        usage.returning += 1;
        while usage.taken >= self.most && result.is_ok() {
            usage.bells.push(bell.clone());
            drop(usage);
            if let Err(error) = stop.wait(&bell, Duration::MAX) {
                result = Err(error);
            }
            usage = self.usage.lock();
        }
        usage.returning -= 1;
        self.take(&mut usage);
        result
    }

    fn take(&self, usage: &mut Usage) {
        usage.taken += 1;
        if usage.taken == 1 {
            self.frontend.send(Update::Idle(false));
        }
    }
}
