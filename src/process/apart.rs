//! Starts this program again, so that it outlives its caller and the terminal.

use std::ffi::OsStr;
use std::process::{Child, Stdio};

/// Its two output streams are pipes, which the caller may close when it has heard enough.
pub fn start_self_apart(arguments: &[&OsStr]) -> std::io::Result<Child> {
    let mut command = super::helper(std::env::current_exe()?);
    // With the tag, it would be ended along with a run whose command started it.
    command.args(arguments).env_remove(super::TAG_VARIABLE);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    super::launch::start_in_new_session(&mut command);
    command.spawn()
}
