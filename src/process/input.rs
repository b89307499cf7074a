//! Our own standard input, which a later attempt must be able to read again.
//!
//! A file is simply rewound. What a command reads from a pipe is recorded in a temporary file. The bytes are forwarded a page
//! at a time, and taken from the pipe only once the command has read them, so a later reader of that pipe loses nothing.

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

/// The standard input of this process, shared by the commands of one tree.
#[derive(Default)]
pub struct OwnInput(Mutex<ReplayBuffer>);

/// What commands have read from a piped input, kept so that they can read it again.
#[derive(Default)]
struct ReplayBuffer {
    /// How many `InputMark`s exist. While there is one, reads of the pipe are tracked.
    marks: usize,
    /// How many of those marks may rewind. While there is one, what is read is also recorded.
    rewindable_marks: usize,
    /// How many bytes were read while no mark could rewind. They are not in `file`.
    unrecorded: u64,
    file: Option<File>,
    /// How many bytes have been taken from the pipe to be recorded.
    length: u64,
    /// The offset in those bytes at which the next command starts to read.
    position: u64,
    /// Why `file` lacks some of the bytes, if it does.
    loss: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputState {
    /// A terminal, or an input that has reached its end.
    Empty,
    /// A pipe with nothing in it yet.
    Open,
    /// A file or a pipe with something left to read.
    Waiting,
}

/// Where the input stood when a run began.
pub struct InputMark<'a> {
    input: &'a OwnInput,
    is_pipe: bool,
    may_rewind: bool,
    position: u64,
    unrecorded: u64,
}

impl OwnInput {
    /// Marks the current position. Returns `None` for a terminal or `/dev/null`, which have no position to go back to.
    pub fn mark(&self, may_rewind: bool) -> Option<InputMark<'_>> {
        let mut buffer = self.0.lock();
        let (is_pipe, position) = match stdin_type() {
            FileType::RegularFile => (false, rustix::fs::tell(io::stdin()).ok()?),
            FileType::Fifo | FileType::Socket => {
                buffer.marks += 1;
                if may_rewind {
                    buffer.rewindable_marks += 1;
                }
                (true, buffer.position)
            }
            _ => return None,
        };
        Some(InputMark {
            input: self,
            is_pipe,
            may_rewind,
            position,
            unrecorded: buffer.unrecorded,
        })
    }

    /// Looks at the input without consuming any of it, and without waiting.
    pub fn state(&self) -> InputState {
        let buffer = self.0.lock();
        let stdin = io::stdin();
        let mut files = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        // The poll comes before the count, since bytes may arrive and the pipe close between the two.
        let would_block = poll(&mut files, PollTimeout::ZERO) != Ok(1);
        let has_bytes = rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0);
        if buffer.position < buffer.length || (has_bytes && !stdin.is_terminal()) {
            InputState::Waiting
        } else if would_block && matches!(stdin_type(), FileType::Fifo | FileType::Socket) {
            InputState::Open
        } else {
            InputState::Empty
        }
    }

    /// Calls `run` with the pipe that its command must read, or with `None` if the command can inherit our input.
    pub fn lend<T>(&self, run: impl FnOnce(Option<PipeReader>) -> Result<T>) -> Result<T> {
        let mut buffer = self.0.lock();
        if buffer.marks == 0 && buffer.position == buffer.length {
            drop(buffer);
            return run(None);
        }

        let cannot = || "cannot pass on standard input".to_owned();
        let (reader, writer) = page_pipe().context(cannot)?;
        let (end_notice, end_signal) = io::pipe().context(cannot)?;
        let commands_end = reader.try_clone().context(cannot)?;
        let buffer = &mut *buffer;
        std::thread::scope(|threads| {
            let feed = || buffer.feed(writer, &reader, end_notice.as_fd());
            let feeder = std::thread::Builder::new()
                .spawn_scoped(threads, feed)
                .context(cannot)?;
            let result = run(Some(commands_end));
            drop(end_signal);
            let forwarded = feeder.join().map_err(|_| Error::own_fault())?;
            forwarded.context(cannot)?;
            result
        })
    }
}

impl InputMark<'_> {
    pub fn has_moved(&self) -> bool {
        if self.is_pipe {
            let buffer = self.input.0.lock();
            buffer.position != self.position || buffer.unrecorded != self.unrecorded
        } else {
            rustix::fs::tell(io::stdin()) != Ok(self.position)
        }
    }

    /// Goes back to the mark. The error says why the bytes since then cannot be read again.
    pub fn rewind(&self) -> Result<(), String> {
        if !self.is_pipe {
            rustix::fs::seek(io::stdin(), SeekFrom::Start(self.position))
                .map_err(|cause| cause.to_string())?;
            return Ok(());
        }
        let mut buffer = self.input.0.lock();
        match &buffer.loss {
            Some(why) if buffer.position != self.position => return Err(why.clone()),
            _ => buffer.position = self.position,
        }
        Ok(())
    }
}

impl Drop for InputMark<'_> {
    fn drop(&mut self) {
        if self.is_pipe {
            let mut buffer = self.input.0.lock();
            buffer.marks -= 1;
            if self.may_rewind {
                buffer.rewindable_marks -= 1;
            }
        }
    }
}

impl ReplayBuffer {
    /// Forwards recorded bytes and then new input to the command's pipe, until the input or the command ends.
    fn feed(
        &mut self,
        mut pipe: PipeWriter,
        reader: &PipeReader,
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
            let unread = await_reading(&pipe, reader, end_notice)?;
            let read = size as u64 - unread;

            if self.rewindable_marks == 0 && self.position == self.length {
                // The page was only peeked at, so it is all still in the pipe.
                retry_on_intr(|| rustix::io::read(io::stdin(), &mut page[..read as usize]))?;
                self.unrecorded += read;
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

    /// Consumes bytes from our input, and records them.
    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = retry_on_intr(|| rustix::io::read(io::stdin(), &mut *buffer))?;
        if self.loss.is_none()
            && let Err(cause) = self.record(&buffer[..size])
        {
            self.loss = Some(cause.to_string());
            self.file = None;
        }
        self.length += size as u64;
        Ok(size)
    }

    fn record(&mut self, bytes: &[u8]) -> io::Result<()> {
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

fn stdin_type() -> FileType {
    rustix::fs::fstat(io::stdin()).map_or(FileType::Unknown, |stat| {
        FileType::from_raw_mode(stat.st_mode)
    })
}

/// Makes the command's pipe. On Linux it has room for one write, so it becomes writable exactly when that has been read.
fn page_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    #[cfg(target_os = "linux")]
    nix::fcntl::fcntl(&writer, nix::fcntl::F_SETPIPE_SZ(PAGE_BYTES as i32))?;
    Ok((reader, writer))
}

/// Copies the start of our input without consuming it. Returns `None` where the system cannot do that.
fn peek(page: &mut [u8], scratch: &mut (PipeReader, PipeWriter)) -> io::Result<Option<usize>> {
    if stdin_type() == FileType::Socket {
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

/// Waits until the pipe is empty or the command has ended, and returns how many bytes are left in the pipe.
fn await_reading(
    pipe: &PipeWriter,
    reader: &PipeReader,
    end_notice: BorrowedFd,
) -> io::Result<u64> {
    loop {
        let is_running = await_ready(pipe.as_fd(), PollFlags::POLLOUT, end_notice)?;
        let unread = rustix::io::ioctl_fionread(reader)?;
        if unread == 0 || !is_running {
            return Ok(unread);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Waits for `event` on `file`. Returns false once the command has ended.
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
