//! The system's list of processes.

#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod procargs;
#[cfg(not(target_os = "macos"))]
mod procfs;

#[cfg(target_os = "macos")]
pub use macos::{all, pid_space, start_and_session};
#[cfg(not(target_os = "macos"))]
pub use procfs::{all, pid_space, start_and_session};

use super::TAG_VARIABLE;
use crate::domain::RunId;

#[derive(Debug, PartialEq)]
pub struct ProcessInfo {
    pub pid: i32,
    pub group: i32,
    pub session: Option<i32>,
    /// Clock ticks since boot on Linux, and microseconds since 1970 on macOS.
    pub started: u64,
    pub is_zombie: bool,
    /// The process is known not to ignore SIGINT. A script's background jobs do ignore it.
    pub heeds_interrupt: bool,
    pub tag: Option<RunId>,
    /// The parent of a process whose environment the system hides, so that its tag cannot be read.
    pub parent_if_opaque: Option<i32>,
}

/// Finds the run's id among `NAME=value` strings.
fn find_tag<'a>(mut variables: impl Iterator<Item = &'a [u8]>) -> Option<RunId> {
    let digits = variables.find_map(|variable| {
        variable
            .strip_prefix(TAG_VARIABLE.as_bytes())?
            .strip_prefix(b"=")
    })?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16)
        .ok()
        .map(RunId)
}
