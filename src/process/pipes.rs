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
use super::{Stream, Watcher, program};

const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe holds, once a program has enlarged it.
const PIPE_BYTES: usize = 1024 * 1024;
/// How long to wait for output that comes after the exit, as it does through `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(50);

pub struct Pipes {
    input: Option<PendingInput>,
    outputs: Vec<(Stream, Rc<OwnedFd>)>,
    chunk: Vec<u8>,
    /// Bytes given to the watcher so far.
    delivered: usize,
}

/// Bytes that are being written to the command's standard input.
struct PendingInput {
    pipe: File,
    bytes: Vec<u8>,
    written: usize,
}

impl Pipes {
    /// Takes the child's pipes. `bytes` is its input, and `outputs` are the streams that are pseudo-terminals instead.
    pub fn new(
        child: &mut Child,
        bytes: Vec<u8>,
        mut outputs: Vec<(Stream, Rc<OwnedFd>)>,
    ) -> io::Result<Self> {
        let input = child.stdin.take().map(|pipe| PendingInput {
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

    /// Waits up to `patience` for a pipe or `notice`, reads and writes what is ready, and returns whether `notice` fired.
    /// Output is read only if the watcher has room for it.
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

        // The order is that of `fds`: the outputs, the notice, the input.
        let ready: Vec<bool> = fds.iter().map(|fd| fd.any().unwrap_or(true)).collect();
        let mut ready = ready.into_iter();
        let mut next_is_ready = || ready.next() == Some(true);
        if reads_output {
            self.outputs.retain_mut(|(stream, pipe)| {
                if !next_is_ready() {
                    return true;
                }
                let Some(bytes) = deliver(*stream, pipe, &mut self.chunk, watcher) else {
                    return false;
                };
                self.delivered += bytes;
                true
            });
        }
        let noticed = notice.is_some() && next_is_ready();
        self.input
            .take_if(|input| next_is_ready() && !input.write_more());
        Ok(noticed)
    }

    /// Delivers the rest of the output once the command has exited. This waits neither for the watcher to have room, nor
    /// for background processes that hold the pipes.
    pub fn finish(mut self, watcher: &mut dyn Watcher) -> io::Result<()> {
        self.input = None;
        let start = Instant::now();
        let most_delivered = self.delivered + 2 * PIPE_BYTES;
        while !self.outputs.is_empty() {
            let delivered_before = self.delivered;
            let open_before = self.outputs.len();
            let patience = LINGER.saturating_sub(start.elapsed());
            self.transfer(true, None, patience, watcher)?;
            let is_drained =
                self.delivered == delivered_before && self.outputs.len() == open_before;
            if patience.is_zero() && (is_drained || self.delivered > most_delivered) {
                break;
            }
        }

        // A background child would die of SIGPIPE at its next write, so its pipe gets a reader that outlives us.
        for (_, pipe) in self.outputs {
            rustix::io::ioctl_fionbio(&pipe, false)?;
            if let Ok(reader) = program::cat()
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

/// Reads one chunk and gives it to the watcher. Returns its size, or `None` if the pipe is to be closed.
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

impl PendingInput {
    /// Writes what fits, and returns whether more is to be written. A command that closes its input is no error.
    fn write_more(&mut self) -> bool {
        match self.pipe.write(&self.bytes[self.written..]) {
            Ok(length) => self.written += length,
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => return false,
        }
        self.written < self.bytes.len()
    }
}
