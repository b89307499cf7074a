//! Changing how a signal is handled, for a while.

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// A guard that puts the signal's previous handler back when it is dropped.
pub struct Disposition {
    signal: Signal,
    previous: Option<SigAction>,
}

impl Disposition {
    pub fn set(signal: Signal, handler: SigHandler) -> Self {
        let action = SigAction::new(
            handler,
            SaFlags::SA_RESTART | SaFlags::SA_NODEFER,
            SigSet::empty(),
        );
        // SAFETY: the one handler that is set this way only stores to an atomic.
        let previous = unsafe { sigaction(signal, &action) }.ok();
        Self { signal, previous }
    }
}

impl Drop for Disposition {
    fn drop(&mut self) {
        if let Some(previous) = &self.previous {
            // SAFETY: this puts back what was there.
            let _ = unsafe { sigaction(self.signal, previous) };
        }
    }
}
