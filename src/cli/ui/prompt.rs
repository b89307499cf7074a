//! Questions at the terminal.

use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::select::{FdSet, select};
use nix::sys::time::{TimeVal, TimeValLike};

use super::out;
use crate::error::{Context, Result};
use crate::process;
use crate::stop::{POLL_INTERVAL, Stop};

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Whether a person can be asked, even though standard input is data for a command.
pub fn can_reach_someone() -> bool {
    is_possible()
        || (has_input_data() && std::io::stderr().is_terminal() && process::holds_terminal())
}

/// Whether standard input is a pipe or a file. `< /dev/null` is neither, and means that no question should be asked.
pub fn has_input_data() -> bool {
    let kind = nix::sys::stat::fstat(std::io::stdin()).map(|input| input.st_mode & libc::S_IFMT);
    matches!(kind, Ok(libc::S_IFIFO | libc::S_IFREG))
}

/// One typed line, trimmed; empty at the end of input. Reads nothing beyond the line, which may be a command's.
pub fn line(question: &str, stop: &Stop) -> Result<String> {
    out::stderr_bytes(question.as_bytes());
    let stdin = std::io::stdin();
    let mut answer = Vec::new();
    let tty = if stdin.is_terminal() {
        None
    } else {
        Some(File::open("/dev/tty").context(|| "cannot read the terminal".into())?)
    };
    let keyboard = tty.as_ref().map_or(stdin.as_fd(), File::as_fd);
    loop {
        stop.check().inspect_err(|_| out::stderr_line(""))?;
        if is_readable(keyboard) {
            let mut byte = [0];
            let has_ended = nix::unistd::read(keyboard, &mut byte) != Ok(1);
            if has_ended || byte == *b"\n" {
                return Ok(String::from_utf8_lossy(&answer).trim().to_owned());
            }
            answer.extend(byte);
        }
    }
}

/// Waits up to `POLL_INTERVAL` for input. It uses `select` because on macOS `poll` refuses /dev/tty.
pub(super) fn is_readable(keyboard: BorrowedFd) -> bool {
    let mut readable = FdSet::new();
    readable.insert(keyboard);
    let mut wait = TimeVal::milliseconds(POLL_INTERVAL.as_millis() as i64);
    select(None, &mut readable, None, None, &mut wait) == Ok(1)
}

pub fn agrees(question: &str, stop: &Stop) -> Result<bool> {
    Ok(matches!(
        line(&format!("{question} [y/N] "), stop)?
            .to_lowercase()
            .as_str(),
        "y" | "yes"
    ))
}
