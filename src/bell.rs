//! Wakes one thread that waits for something to do.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// A wake-up flag that stays set until a thread waits for it. Clones share the flag.
#[derive(Debug, Clone, Default)]
pub struct Bell(Arc<Inner>);

#[derive(Debug, Default)]
struct Inner {
    has_rung: Mutex<bool>,
    waiter: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.0.has_rung.lock() = true;
        self.0.waiter.notify_one();
    }

    /// Returns whether the bell has rung since the last wait, or rings within `longest`. `Duration::MAX` waits for
    /// ever.
    pub fn wait(&self, longest: Duration) -> bool {
        let mut has_rung = self.0.has_rung.lock();
        if !*has_rung && !longest.is_zero() {
            self.0.waiter.wait_for(&mut has_rung, longest);
        }
        std::mem::take(&mut has_rung)
    }

    /// A number that clones share and that no other live bell has.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
