//! Our own standard input, which a later attempt must be able to read again.
//!
//! A file is wound back. What a command reads of a pipe is kept in a temporary file. It is handed over a page at a time,
//! and taken from the pipe only once it has been read, so whoever shares that pipe with us loses nothing.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use rustix::fs::{FileType, SeekFrom};
use rustix::io::retry_on_intr;

use crate::error::{Context, Error, Result};
use crate::limits;

const PAGE_BYTES: usize = 4096;

#[derive(Default)]
pub struct OwnInput(Mutex<Tape>);

#[derive(Default)]
struct Tape {
    /// How many runs want to know whether it is read, and how many of those may want to go back.
    marks: usize,
    keepers: usize,
    /// How much was read while there was no keeper. It is not on the tape.
    dropped: u64,
    file: Option<File>,
    /// How much has been taken from the pipe, and where in that the next command starts.
    length: u64,
    position: u64,
    /// Why the file lacks some of it.
    loss: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputState {
    /// A terminal, or whatever has come to its end.
    Empty,
    /// A pipe with nothing in it yet.
    Open,
    /// A file or a pipe with something left to read.
    Waiting,
}

/// Where the input stood when a run began.
pub struct Mark<'a> {
    input: &'a OwnInput,
    is_pipe: bool,
    may_rewind: bool,
    position: u64,
    dropped: u64,
}

impl OwnInput {
    /// `None` for a terminal or `/dev/null`, where there is nothing to go back to.
    pub fn mark(&self, may_rewind: bool) -> Option<Mark<'_>> {
        let mut tape = self.0.lock();
        let (is_pipe, position) = match kind() {
            FileType::RegularFile => (false, rustix::fs::tell(io::stdin()).ok()?),
            FileType::Fifo | FileType::Socket => {
                tape.marks += 1;
                tape.keepers += usize::from(may_rewind);
                (true, tape.position)
            }
            _ => return None,
        };
        Some(Mark {
            input: self,
            is_pipe,
            may_rewind,
            position,
            dropped: tape.dropped,
        })
    }

    /// This takes nothing, and does not wait.
    pub fn state(&self) -> InputState {
        let tape = self.0.lock();
        let stdin = io::stdin();
        let mut files = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        // This comes first, since bytes may arrive and the pipe close between the two looks.
        let would_block = poll(&mut files, PollTimeout::ZERO) != Ok(1);
        let has_bytes = rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0);
        if tape.position < tape.length || (has_bytes && !stdin.is_terminal()) {
            InputState::Waiting
        } else if would_block && matches!(kind(), FileType::Fifo | FileType::Socket) {
            InputState::Open
        } else {
            InputState::Empty
        }
    }

    /// Calls `run` with the pipe that its command must read, or with `None` if that can read our input itself.
    pub fn lend<T>(&self, run: impl FnOnce(Option<PipeReader>) -> Result<T>) -> Result<T> {
        let mut tape = self.0.lock();
        if tape.marks == 0 && tape.position == tape.length {
            drop(tape);
            return run(None);
        }
        let cannot = || "cannot pass on standard input".to_owned();
        let (reader, writer) = page_pipe().context(cannot)?;
        let (end_notice, end_signal) = io::pipe().context(cannot)?;
        let commands_end = reader.try_clone().context(cannot)?;
        let tape = &mut *tape;
        std::thread::scope(|threads| {
            let feed = || tape.feed(writer, &reader, end_notice.as_fd());
            let feeder = std::thread::Builder::new()
                .spawn_scoped(threads, feed)
                .context(cannot)?;
            let result = run(Some(commands_end));
            drop(end_signal);
            let fed = feeder.join().map_err(|_| Error::own_fault())?;
            fed.context(cannot)?;
            result
        })
    }
}

impl Mark<'_> {
    pub fn has_moved(&self) -> bool {
        if self.is_pipe {
            let tape = self.input.0.lock();
            tape.position != self.position || tape.dropped != self.dropped
        } else {
            rustix::fs::tell(io::stdin()) != Ok(self.position)
        }
    }

    /// The error says why what has been read since cannot be read again.
    pub fn rewind(&self) -> Result<(), String> {
        if !self.is_pipe {
            rustix::fs::seek(io::stdin(), SeekFrom::Start(self.position))
                .map_err(|cause| cause.to_string())?;
            return Ok(());
        }
        let mut tape = self.input.0.lock();
        match &tape.loss {
            Some(why) if tape.position != self.position => return Err(why.clone()),
            _ => tape.position = self.position,
        }
        Ok(())
    }
}

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        if self.is_pipe {
            let mut tape = self.input.0.lock();
            tape.marks -= 1;
            tape.keepers -= usize::from(self.may_rewind);
        }
    }
}

impl Tape {
    /// Until the input or the command ends.
    fn feed(
        &mut self,
        mut pipe: PipeWriter,
        far_end: &PipeReader,
        end_notice: BorrowedFd,
    ) -> io::Result<()> {
        let mut page = [0; PAGE_BYTES];
        let mut scratch = io::pipe()?;
        loop {
            let mut size = (self.length - self.position).min(PAGE_BYTES as u64) as usize;
            if let Some(file) = &self.file
                && size > 0
            {
                file.read_exact_at(&mut page[..size], self.position)?;
            } else if !await_ready(io::stdin().as_fd(), PollFlags::POLLIN, end_notice)? {
                return Ok(());
            } else if let Some(peeked) = peek(&mut page, &mut scratch)? {
                size = peeked;
            } else {
                size = self.take(&mut page)?;
            }
            if size == 0 {
                return Ok(());
            }
            pipe.write_all(&page[..size])?;
            let unread = await_reading(&pipe, far_end, end_notice)?;
            let read = size as u64 - unread;
            if self.keepers == 0 && self.position == self.length {
                // The page was only peeked at, so it is all still in the pipe.
                retry_on_intr(|| rustix::io::read(io::stdin(), &mut page[..read as usize]))?;
                self.dropped += read;
            } else {
                self.position += read;
            }
            while self.length < self.position {
                let missing = (self.position - self.length) as usize;
                if self.take(&mut page[..missing])? == 0 {
                    self.position = self.length;
                }
            }
            if unread > 0 {
                return Ok(());
            }
        }
    }

    /// Reads from our input, and keeps what it gets.
    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = retry_on_intr(|| rustix::io::read(io::stdin(), &mut *buffer))?;
        if self.loss.is_none()
            && let Err(cause) = self.keep(&buffer[..size])
        {
            self.loss = Some(cause.to_string());
            self.file = None;
        }
        self.length += size as u64;
        Ok(size)
    }

    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.length > limits::RETRIED_STREAM_BYTES as u64 {
            let limit = limits::in_words(limits::RETRIED_STREAM_BYTES);
            return Err(io::Error::other(format!("it is over the limit of {limit}")));
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all(bytes)
    }
}

fn kind() -> FileType {
    rustix::fs::fstat(io::stdin())
        .map_or(FileType::Unknown, |it| FileType::from_raw_mode(it.st_mode))
}

/// On Linux it has room for one write, and so becomes writable exactly when that has been read.
fn page_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    #[cfg(target_os = "linux")]
    nix::fcntl::fcntl(&writer, nix::fcntl::F_SETPIPE_SZ(PAGE_BYTES as i32))?;
    Ok((reader, writer))
}

/// Copies the start of our input and leaves it there. `None` where the system cannot.
fn peek(page: &mut [u8], scratch: &mut (PipeReader, PipeWriter)) -> io::Result<Option<usize>> {
    if kind() == FileType::Socket {
        let flags = rustix::net::RecvFlags::PEEK;
        let (size, _) = retry_on_intr(|| rustix::net::recv(io::stdin(), &mut *page, flags))?;
        return Ok(Some(size));
    }
    let Some(size) = tee(&scratch.1, page.len()) else {
        return Ok(None);
    };
    scratch.0.read_exact(&mut page[..size])?;
    Ok(Some(size))
}

#[cfg(target_os = "linux")]
fn tee(target: &PipeWriter, most: usize) -> Option<usize> {
    use std::os::fd::AsRawFd;
    // SAFETY: it takes two open descriptors and no pointer.
    let size = unsafe { libc::tee(libc::STDIN_FILENO, target.as_raw_fd(), most, 0) };
    usize::try_from(size).ok()
}

#[cfg(not(target_os = "linux"))]
fn tee(_: &PipeWriter, _: usize) -> Option<usize> {
    None
}

/// Waits until the pipe is empty or the command has ended, and gives how much is left in it.
fn await_reading(
    pipe: &PipeWriter,
    far_end: &PipeReader,
    end_notice: BorrowedFd,
) -> io::Result<u64> {
    loop {
        let is_running = await_ready(pipe.as_fd(), PollFlags::POLLOUT, end_notice)?;
        let unread = rustix::io::ioctl_fionread(far_end)?;
        if unread == 0 || !is_running {
            return Ok(unread);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// False once the command has ended.
fn await_ready(file: BorrowedFd, event: PollFlags, end_notice: BorrowedFd) -> io::Result<bool> {
    let mut files = [
        PollFd::new(file, event),
        PollFd::new(end_notice, PollFlags::POLLIN),
    ];
    loop {
        match poll(&mut files, PollTimeout::NONE) {
            Err(nix::errno::Errno::EINTR) => {}
            Err(cause) => return Err(cause.into()),
            Ok(_) => return Ok(files[1].any() == Some(false)),
        }
    }
}
