//! Builds a client's standard input: the line of script for the shell, and then the command's own input.

use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::{Builder, Scope};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::error::{Context, Result};
use crate::process::Stdin;
use crate::stop::{POLL_INTERVAL, Stop};

const CHUNK_BYTES: usize = 64 * 1024;

/// Returns an input that gives `line` and then `input`. A terminal is not passed on: we cannot tell whether the command
/// reads it, so the relay would swallow what the user types ahead.
pub fn prepend<'scope>(
    line: String,
    input: Stdin,
    is_over: &'scope Stop,
    threads: &'scope Scope<'scope, '_>,
) -> Result<Stdin> {
    let cannot = || "cannot pass on standard input".to_owned();
    let source: OwnedFd = match input {
        Stdin::Pipe(pipe) => pipe.into(),
        Stdin::Inherit if !io::stdin().is_terminal() => {
            io::stdin().as_fd().try_clone_to_owned().context(cannot)?
        }
        Stdin::Inherit | Stdin::Null => return Ok(Stdin::Bytes(line.into_bytes())),
        Stdin::Bytes(bytes) => return Ok(Stdin::Bytes([line.into_bytes(), bytes].concat())),
    };
    let (reader, writer) = io::pipe().context(cannot)?;
    // Writes must not block, since a background process may hold the pipe open without reading it.
    rustix::io::ioctl_fionbio(&writer, true).context(cannot)?;
    let relay = move || relay(line.into_bytes(), source, writer, is_over);
    Builder::new()
        .spawn_scoped(threads, relay)
        .context(cannot)?;
    Ok(Stdin::Pipe(reader))
}

/// Writes `unsent` to the client, and then copies `source` to it, until that ends or `is_over` fires.
fn relay(
    mut unsent: Vec<u8>,
    source: OwnedFd,
    client: PipeWriter,
    is_over: &Stop,
) -> nix::Result<()> {
    while !is_over.has_fired() {
        match copy_once(&mut unsent, source.as_fd(), client.as_fd()) {
            Ok(true) | Err(Errno::EAGAIN | Errno::EINTR) => {}
            Ok(false) => break,
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// Writes or reads once, waiting at most `POLL_INTERVAL`. Returns false at the end of the source.
fn copy_once(unsent: &mut Vec<u8>, source: BorrowedFd, client: BorrowedFd) -> nix::Result<bool> {
    let patience = PollTimeout::try_from(POLL_INTERVAL).unwrap_or(PollTimeout::ZERO);
    if !unsent.is_empty() {
        poll(&mut [PollFd::new(client, PollFlags::POLLOUT)], patience)?;
        unsent.drain(..nix::unistd::write(client, unsent)?);
    } else if poll(&mut [PollFd::new(source, PollFlags::POLLIN)], patience)? > 0 {
        let mut chunk = [0; CHUNK_BYTES];
        let count = nix::unistd::read(source, &mut chunk)?;
        unsent.extend_from_slice(&chunk[..count]);
        return Ok(count > 0);
    }
    Ok(true)
}
