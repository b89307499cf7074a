//! Wakes one thread that waits for something to do.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Bell {
    has_rung: Mutex<bool>,
    waiter: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.waiter.notify_one();
    }

    /// Whether it has rung since the last wait, or does within `longest`.
    pub fn wait(&self, longest: Duration) -> bool {
        let mut has_rung = self.has_rung.lock();
        if !*has_rung && !longest.is_zero() {
            self.waiter.wait_for(&mut has_rung, longest);
        }
        std::mem::take(&mut has_rung)
    }
}
