//! Changing how a signal is handled, for a while.

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// How a signal is handled, until this is dropped.
pub struct Disposition(Signal, Option<SigAction>);

impl Disposition {
    pub fn set(signal: Signal, handler: SigHandler) -> Self {
        let action = SigAction::new(
            handler,
            SaFlags::SA_RESTART | SaFlags::SA_NODEFER,
            SigSet::empty(),
        );
        // SAFETY: the one handler that is set this way only stores to an atomic.
        Self(signal, unsafe { sigaction(signal, &action) }.ok())
    }
}

impl Drop for Disposition {
    fn drop(&mut self) {
        if let Some(previous) = &self.1 {
            // SAFETY: this puts back what was there.
            let _ = unsafe { sigaction(self.0, previous) };
        }
    }
}
