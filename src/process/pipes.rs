//! A command's three streams, each a pipe or a pseudo-terminal, served by one `poll` so that none can block another.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use rustix::buffer::spare_capacity;

use super::child::reap_later;
use super::{Stream, Watcher, launch};

const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe holds, once a program has enlarged it.
const PIPE_BYTES: usize = 1024 * 1024;
/// How long output may trail the exit, as it does through `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(50);

pub struct Pipes {
    input: Option<Input>,
    outputs: Vec<(Stream, Rc<OwnedFd>)>,
    chunk: Vec<u8>,
    /// Bytes given to the watcher so far.
    delivered: usize,
}

struct Input {
    pipe: File,
    bytes: Vec<u8>,
    written: usize,
}

impl Pipes {
    /// `outputs` are those that are not the child's own pipes.
    pub fn new(
        child: &mut Child,
        bytes: Vec<u8>,
        mut outputs: Vec<(Stream, Rc<OwnedFd>)>,
    ) -> io::Result<Self> {
        let input = child.stdin.take().map(|pipe| Input {
            pipe: OwnedFd::from(pipe).into(),
            bytes,
            written: 0,
        });
        if let Some(input) = &input {
            fcntl(&input.pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        if let Some(pipe) = child.stdout.take() {
            outputs.insert(0, (Stream::Stdout, Rc::new(pipe.into())));
        }
        if let Some(pipe) = child.stderr.take() {
            outputs.push((Stream::Stderr, Rc::new(pipe.into())));
        }
        for (_, output) in &outputs {
            rustix::io::ioctl_fionbio(output, true)?;
        }
        Ok(Self {
            input,
            outputs,
            chunk: Vec::with_capacity(CHUNK_BYTES),
            delivered: 0,
        })
    }

    /// Waits up to `patience` for a pipe or `notice`, moves what can be moved, and says whether `notice` fired.
    pub fn pump(
        &mut self,
        notice: Option<BorrowedFd>,
        patience: Duration,
        watcher: &mut dyn Watcher,
    ) -> io::Result<bool> {
        let start = Instant::now();
        let reads_output = watcher.await_room(patience);
        self.transfer(
            reads_output,
            notice,
            patience.saturating_sub(start.elapsed()),
            watcher,
        )
    }

    /// Like `pump`, but the caller says whether output is read.
    pub fn transfer(
        &mut self,
        reads_output: bool,
        notice: Option<BorrowedFd>,
        patience: Duration,
        watcher: &mut dyn Watcher,
    ) -> io::Result<bool> {
        let outputs = if reads_output { &self.outputs[..] } else { &[] };
        let readable = outputs.iter().map(|(_, pipe)| pipe.as_fd()).chain(notice);
        let writable = self
            .input
            .iter()
            .map(|input| PollFd::new(input.pipe.as_fd(), PollFlags::POLLOUT));
        let mut fds: Vec<_> = readable
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .chain(writable)
            .collect();
        let milliseconds = u16::try_from(patience.as_micros().div_ceil(1000)).unwrap_or(u16::MAX);
        match poll(&mut fds, PollTimeout::from(milliseconds)) {
            Err(Errno::EINTR) => return Ok(false),
            result => result?,
        };
        let ready: Vec<bool> = fds.iter().map(|fd| fd.any().unwrap_or(true)).collect();
        let mut ready = ready.into_iter();
        let mut next_is_ready = || ready.next() == Some(true);
        self.outputs.retain_mut(|(stream, pipe)| {
            !reads_output
                || !next_is_ready()
                || deliver(*stream, pipe, &mut self.chunk, watcher)
                    .map(|bytes| self.delivered += bytes)
                    .is_some()
        });
        let noticed = notice.is_some() && next_is_ready();
        self.input.take_if(|input| next_is_ready() && !input.feed());
        Ok(noticed)
    }

    /// After the exit: delivers what the command wrote, without waiting for room or for children that hold its pipes.
    pub fn finish(mut self, watcher: &mut dyn Watcher) -> io::Result<()> {
        self.input = None;
        let (start, enough) = (Instant::now(), self.delivered + 2 * PIPE_BYTES);
        while !self.outputs.is_empty() {
            let (before, patience) = (
                (self.delivered, self.outputs.len()),
                LINGER.saturating_sub(start.elapsed()),
            );
            self.transfer(true, None, patience, watcher)?;
            let is_dry = before == (self.delivered, self.outputs.len());
            if patience.is_zero() && (is_dry || self.delivered > enough) {
                break;
            }
        }
        // A background child would die of SIGPIPE at its next write, so its pipe gets a reader that outlives us.
        for (_, pipe) in self.outputs {
            rustix::io::ioctl_fionbio(&pipe, false)?;
            if let Ok(reader) = launch::sink()
                .stdin(pipe.try_clone()?)
                .process_group(0)
                .spawn()
            {
                reap_later(Pid::from_raw(reader.id().cast_signed()));
            }
        }
        Ok(())
    }
}

/// Passes on one chunk and returns its size, or `None` when the pipe is to be closed.
fn deliver(
    stream: Stream,
    pipe: &OwnedFd,
    chunk: &mut Vec<u8>,
    watcher: &mut dyn Watcher,
) -> Option<usize> {
    chunk.clear();
    let mut is_open = true;
    // A pseudo-terminal gives a page at a time, which would be too little for each write to the log.
    while is_open && chunk.len() < chunk.capacity() {
        match rustix::io::read(pipe, spare_capacity(chunk)) {
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => break,
            Ok(0) | Err(_) => is_open = false,
            Ok(_) => {}
        }
    }
    let is_wanted = chunk.is_empty() || watcher.output(stream, chunk).is_continue();
    (is_open && is_wanted).then_some(chunk.len())
}

impl Input {
    /// Says whether there is more to write. A command need not read its input.
    fn feed(&mut self) -> bool {
        match self.pipe.write(&self.bytes[self.written..]) {
            Ok(length) => self.written += length,
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => return false,
        }
        self.written < self.bytes.len()
    }
}
