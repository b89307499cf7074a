//! Writes to standard output and standard error. A reader that has gone away causes neither an error nor a panic.
//!
//! A command that only prints waits for its reader, and a signal ends it. A command that handles signals has work that
//! must go on, so after `start_spooling` a write to a pipe or a terminal goes through a `Spool`.

use std::fmt::Display;
use std::io::IsTerminal;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use console::style;
use nix::errno::Errno;
use serde::Serialize;

use super::safe;
use super::spool::{self, Spool};
use crate::domain::Stream;
use crate::error::Error;
use crate::stop::{self, POLL_INTERVAL};

/// A reader with more than this left to read is behind.
const BEHIND_BYTES: usize = 1024 * 1024;
/// How long readers get to catch up once a signal has told the process to end.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// The first failure to write a result, such as a full disk.
static FAILURE: OnceLock<Errno> = OnceLock::new();

static IS_SPOOLING: AtomicBool = AtomicBool::new(false);
/// One spool for each stream, started at the first write. A stream that cannot stall has none.
static SPOOLS: [OnceLock<Option<Arc<Spool>>>; 2] = [OnceLock::new(), OnceLock::new()];

pub fn failure() -> Option<Error> {
    let cause = match stdout_failure()? {
        Errno::EPIPE => return None,
        cause => std::io::Error::from(cause),
    };
    Some(Error::failed(format!(
        "cannot write to standard output: {cause}"
    )))
}

/// Whether a write has failed, so that the rest of a long result need not be worked out.
pub fn is_closed() -> bool {
    stdout_failure().is_some()
}

fn stdout_failure() -> Option<Errno> {
    FAILURE
        .get()
        .copied()
        .or_else(|| started_spool(Stream::Stdout)?.failure())
}

/// From now on, no write waits long for its reader. The process must call `flush` before it ends.
pub fn start_spooling() {
    IS_SPOOLING.store(true, Ordering::Relaxed);
}

/// Waits up to `patience` while the stream's reader is behind, and says whether it has caught up.
pub fn await_reader(stream: Stream, patience: Duration) -> bool {
    started_spool(stream).is_none_or(|spool| spool.await_backlog(BEHIND_BYTES, patience))
}

/// Whether anything that was sent to the stream is still unwritten.
pub fn has_backlog(stream: Stream) -> bool {
    started_spool(stream).is_some_and(|spool| !spool.await_backlog(0, Duration::ZERO))
}

/// Waits until the readers have everything. After a signal it drops what they do not take soon, and returns false.
pub fn flush() -> bool {
    let mut deadline = None;
    let mut is_whole = true;
    for spool in [Stream::Stdout, Stream::Stderr]
        .into_iter()
        .filter_map(started_spool)
    {
        while !spool.await_backlog(0, POLL_INTERVAL) {
            if stop::was_signalled()
                && Instant::now() >= *deadline.get_or_insert(Instant::now() + LAST_WAIT)
            {
                spool.close(Errno::EPIPE);
                is_whole = false;
            }
        }
    }
    is_whole
}

fn started_spool(stream: Stream) -> Option<&'static Arc<Spool>> {
    SPOOLS[stream as usize].get()?.as_ref()
}

fn spool_of(stream: Stream) -> Option<&'static Arc<Spool>> {
    if !IS_SPOOLING.load(Ordering::Relaxed) {
        return None;
    }
    let start = || match stream {
        Stream::Stdout => start_spool(std::io::stdout()),
        // One spool for both keeps their order.
        Stream::Stderr if streams_are_merged() => spool_of(Stream::Stdout).cloned(),
        Stream::Stderr => start_spool(std::io::stderr()),
    };
    SPOOLS[stream as usize].get_or_init(start).as_ref()
}

fn start_spool(target: impl AsFd + Send + 'static) -> Option<Arc<Spool>> {
    let kind = nix::sys::stat::fstat(&target).ok()?.st_mode & libc::S_IFMT;
    let can_stall = matches!(kind, libc::S_IFIFO | libc::S_IFSOCK) || target.as_fd().is_terminal();
    if !can_stall {
        return None;
    }
    Spool::start(target).ok()
}

fn write(stream: Stream, bytes: &[u8]) -> Result<(), Errno> {
    if bytes.is_empty() {
        return Ok(());
    }
    match (spool_of(stream), stream) {
        (Some(spool), _) => spool.send(bytes),
        (None, Stream::Stdout) => spool::write_all(std::io::stdout().lock().as_fd(), bytes),
        (None, Stream::Stderr) => spool::write_all(std::io::stderr().lock().as_fd(), bytes),
    }
}

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// Whether standard output and standard error end up in one place, as on a terminal or after `2>&1`.
pub fn streams_are_merged() -> bool {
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

/// Writes to standard output, unbuffered. Returns false once nothing more can be written.
pub fn bytes(bytes: &[u8]) -> bool {
    let Err(cause) = write(Stream::Stdout, bytes) else {
        return true;
    };
    FAILURE.get_or_init(|| cause);
    false
}

/// Writes a line of the result. Pass anything that a user wrote through `safe` first.
pub fn line(text: impl Display) {
    bytes(format!("{text}\n").as_bytes());
}

pub fn json(value: &(impl Serialize + ?Sized)) {
    line(serde_json::to_string_pretty(value).unwrap_or_default());
}

/// Progress, hints and prompts go to standard error.
pub fn stderr_bytes(bytes: &[u8]) {
    let _ = write(Stream::Stderr, bytes);
}

pub fn stderr_line(text: impl Display) {
    stderr_bytes(format!("{text}\n").as_bytes());
}

pub fn hint(text: &str) {
    stderr_line(format_args!(
        "{} {}",
        style("hint:").cyan().for_stderr(),
        safe(text)
    ));
}

pub fn warning(text: &str) {
    stderr_line(format_args!(
        "{} {}",
        style("warning:").yellow().bold().for_stderr(),
        safe(text)
    ));
}

pub fn error(message: &str, advice: Option<&str>) {
    stderr_line(format_args!(
        "{} {}",
        style("error:").red().bold().for_stderr(),
        safe(message)
    ));
    if let Some(advice) = advice {
        hint(advice);
    }
}
