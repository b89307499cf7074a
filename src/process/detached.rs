//! Starts this program again, so that it outlives its caller and the terminal.

use std::ffi::OsStr;
use std::process::{Child, Stdio};

use super::{TAG_VARIABLE, program};

/// The child's output streams are pipes, which the caller may close once it has read what it needs.
pub fn start_self_detached(arguments: &[&OsStr]) -> std::io::Result<Child> {
    let mut command = program::helper(std::env::current_exe()?);
    // If a run's command started us, a child that kept the tag would be ended along with that run.
    command.args(arguments).env_remove(TAG_VARIABLE);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    program::start_in_new_session(&mut command);
    command.spawn()
}
