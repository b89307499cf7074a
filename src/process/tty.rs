//! Opening our controlling terminal, and asking about its state.

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::unistd::{getpgrp, tcgetpgrp};

/// Opens the controlling terminal, if there is one.
pub(super) fn open() -> Option<File> {
    // The lack of one is remembered: we never acquire one, and opening /dev/tty takes a lock that the whole system shares.
    static HAS_NONE: AtomicBool = AtomicBool::new(false);
    if HAS_NONE.load(Ordering::Relaxed) {
        return None;
    }
    match File::options().read(true).write(true).open("/dev/tty") {
        Ok(tty) => Some(tty),
        Err(cause) => {
            HAS_NONE.store(cause.raw_os_error() == Some(libc::ENXIO), Ordering::Relaxed);
            None
        }
    }
}

/// Whether we are the foreground job of a controlling terminal.
pub fn holds_terminal() -> bool {
    open().is_some_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()))
}

/// Whether lines have been typed that nobody has read yet.
pub fn has_typeahead() -> bool {
    open().is_some_and(|tty| rustix::io::ioctl_fionread(tty).is_ok_and(|bytes| bytes > 0))
}
