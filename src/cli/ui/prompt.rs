//! Questions at the terminal.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::out;
use crate::error::Result;
use crate::stop::{POLL_INTERVAL, Stop};

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// One typed line, trimmed; empty at the end of input. Reads nothing beyond it, which may be a command's.
pub fn line(question: &str, stop: &Stop) -> Result<String> {
    out::aside_bytes(question.as_bytes());
    let (stdin, mut answer) = (std::io::stdin(), Vec::new());
    loop {
        stop.check().inspect_err(|_| out::aside(""))?;
        let wait = PollTimeout::try_from(POLL_INTERVAL).unwrap_or(PollTimeout::ZERO);
        if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], wait) == Ok(1) {
            let mut byte = [0];
            if nix::unistd::read(stdin.as_fd(), &mut byte) != Ok(1) || byte == *b"\n" {
                return Ok(String::from_utf8_lossy(&answer).trim().to_owned());
            }
            answer.extend(byte);
        }
    }
}

pub fn agrees(question: &str, stop: &Stop) -> Result<bool> {
    Ok(matches!(line(&format!("{question} [y/N] "), stop)?.to_lowercase().as_str(), "y" | "yes"))
}
