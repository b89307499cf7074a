//! Writing to the two streams. A reader that went away is no error and no panic.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;

use super::safe;
use crate::error::Error;

/// The first failure to write a result, such as a full disk.
static FAILURE: OnceLock<Error> = OnceLock::new();

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

pub fn failure() -> Option<Error> {
    FAILURE.get().cloned()
}

/// Whether a write has failed, so that the rest of a long result need not be worked out.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// Whether standard output and standard error end up in one place, as on a terminal or after `2>&1`.
pub fn goes_with_asides() -> bool {
    let place = |stream: BorrowedFd| {
        nix::sys::stat::fstat(stream)
            .ok()
            .map(|file| (file.st_dev, file.st_ino))
    };
    place(std::io::stdout().as_fd()) == place(std::io::stderr().as_fd())
}

/// The terminal's columns, if standard output is one.
pub fn width() -> Option<usize> {
    is_terminal().then(|| console::Term::stdout().size().1.into())
}

/// Unbuffered, and false once nothing more can be written.
pub fn bytes(bytes: &[u8]) -> bool {
    let Err(cause) = write_all(std::io::stdout().lock().as_fd(), bytes) else {
        return true;
    };
    if cause.kind() != ErrorKind::BrokenPipe {
        FAILURE.get_or_init(|| Error::failed(format!("cannot write to standard output: {cause}")));
    }
    IS_CLOSED.store(true, Ordering::Relaxed);
    false
}

/// Another program on the same pipe or terminal may have left it non-blocking.
fn write_all(target: BorrowedFd, mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        match nix::unistd::write(target, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EINTR) => {}
            Err(Errno::EAGAIN) => {
                _ = poll(
                    &mut [PollFd::new(target, PollFlags::POLLOUT)],
                    PollTimeout::NONE,
                )
            }
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}

/// A line of the result. Pass anything that a user wrote through `safe` first.
pub fn line(text: impl Display) {
    bytes(format!("{text}\n").as_bytes());
}

pub fn json(value: &(impl Serialize + ?Sized)) {
    line(serde_json::to_string_pretty(value).unwrap_or_default());
}

/// Progress, hints and prompts go to standard error.
pub fn aside_bytes(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

pub fn aside(text: impl Display) {
    aside_bytes(format!("{text}\n").as_bytes());
}

pub fn hint(text: &str) {
    aside(format_args!(
        "{} {}",
        style("hint:").cyan().for_stderr(),
        safe(text)
    ));
}

pub fn warning(text: &str) {
    aside(format_args!(
        "{} {}",
        style("warning:").yellow().bold().for_stderr(),
        safe(text)
    ));
}

pub fn error(message: &str, advice: Option<&str>) {
    aside(format_args!(
        "{} {}",
        style("error:").red().bold().for_stderr(),
        safe(message)
    ));
    advice.into_iter().for_each(hint);
}
