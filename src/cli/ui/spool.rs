//! A buffer before a stream whose reader may stall. Its own thread writes to the stream, so no other waits for long.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Condvar, Mutex};

/// How long a sender waits for its bytes to be written. After that the reader counts as behind.
const PATIENCE: Duration = Duration::from_millis(100);
/// A backlog beyond this size goes to a temporary file.
const MEMORY_BYTES: usize = 4 * 1024 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Spool {
    queue: Mutex<Queue>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct Queue {
    memory: Vec<u8>,
    /// The temporary file, whose bytes follow those in `memory`.
    overflow: Option<Overflow>,
    /// The newest bytes, if the file could not be written.
    unfiled: Vec<u8>,
    /// How many bytes are not written yet, including those that the writer thread has taken.
    backlog: usize,
    /// Why nothing more can be written.
    failure: Option<Errno>,
}

struct Overflow {
    file: File,
    start: u64,
    end: u64,
}

impl Spool {
    pub fn start(target: impl AsFd + Send + 'static) -> io::Result<Arc<Self>> {
        let spool = Arc::new(Self::default());
        let writer = Arc::clone(&spool);
        std::thread::Builder::new().spawn(move || {
            let Err(cause) = writer.write_to(target.as_fd());
            writer.close(cause);
        })?;
        Ok(spool)
    }

    /// Queues the bytes. While the reader keeps up, they have been written when this returns.
    pub fn send(&self, bytes: &[u8]) -> Result<(), Errno> {
        let mut queue = self.queue.lock();
        let is_keeping_up = queue.backlog == 0;
        if queue.failure.is_none() {
            queue.push(bytes);
        }
        self.filled.notify_one();
        if is_keeping_up {
            self.drained
                .wait_while_for(&mut queue, |queue| queue.backlog > 0, PATIENCE);
        }
        queue.failure.map_or(Ok(()), Err)
    }

    /// Waits up to `patience` for the backlog to fall to `most` bytes, and says whether it has.
    pub fn await_backlog(&self, most: usize, patience: Duration) -> bool {
        let mut queue = self.queue.lock();
        self.drained
            .wait_while_for(&mut queue, |queue| queue.backlog > most, patience);
        queue.backlog <= most
    }

    pub fn failure(&self) -> Option<Errno> {
        self.queue.lock().failure
    }

    /// Drops the backlog, and refuses whatever is sent later.
    pub fn close(&self, cause: Errno) {
        *self.queue.lock() = Queue {
            failure: Some(cause),
            ..Queue::default()
        };
        self.drained.notify_all();
    }

    fn write_to(&self, target: BorrowedFd) -> Result<std::convert::Infallible, Errno> {
        loop {
            let mut queue = self.queue.lock();
            self.filled
                .wait_while(&mut queue, |queue| queue.backlog == 0);
            let bytes = queue.take().map_err(|_| Errno::EIO)?;
            drop(queue);
            for chunk in bytes.chunks(CHUNK_BYTES) {
                write_all(target, chunk)?;
                let mut queue = self.queue.lock();
                if let Some(cause) = queue.failure {
                    return Err(cause);
                }
                queue.backlog -= chunk.len();
                self.drained.notify_all();
            }
        }
    }
}

impl Queue {
    fn push(&mut self, bytes: &[u8]) {
        let is_file_read = self
            .overflow
            .as_ref()
            .is_none_or(|overflow| overflow.start == overflow.end);
        if is_file_read && self.memory.is_empty() {
            self.overflow = None;
            self.memory = std::mem::take(&mut self.unfiled);
        }
        let has_overflowed = self.overflow.is_some() || !self.unfiled.is_empty();
        if !has_overflowed && self.memory.len() < MEMORY_BYTES {
            self.memory.extend_from_slice(bytes);
        } else if !self.unfiled.is_empty() || self.write_to_file(bytes).is_err() {
            // A full disk must neither lose output nor hold up the work.
            self.unfiled.extend_from_slice(bytes);
        }
        self.backlog += bytes.len();
    }

    fn write_to_file(&mut self, bytes: &[u8]) -> io::Result<()> {
        let overflow = match &mut self.overflow {
            Some(overflow) => overflow,
            None => self.overflow.insert(Overflow {
                file: tempfile::tempfile()?,
                start: 0,
                end: 0,
            }),
        };
        overflow.file.write_all_at(bytes, overflow.end)?;
        overflow.end += bytes.len() as u64;
        Ok(())
    }

    /// Removes and returns the oldest bytes.
    fn take(&mut self) -> io::Result<Vec<u8>> {
        match &mut self.overflow {
            _ if !self.memory.is_empty() => Ok(std::mem::take(&mut self.memory)),
            Some(overflow) if overflow.start < overflow.end => {
                let length = (overflow.end - overflow.start).min(CHUNK_BYTES as u64);
                let mut bytes = vec![0; length as usize];
                overflow.file.read_exact_at(&mut bytes, overflow.start)?;
                overflow.start += length;
                Ok(bytes)
            }
            _ => Ok(std::mem::take(&mut self.unfiled)),
        }
    }
}

/// Writes all the bytes, however long that takes, even if another program on the same pipe or terminal has made it
/// non-blocking.
pub fn write_all(target: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match nix::unistd::write(target, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EINTR) => {}
            Err(Errno::EAGAIN) => {
                let writable = PollFd::new(target, PollFlags::POLLOUT);
                let _ = poll(&mut [writable], PollTimeout::NONE);
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_stalled_reader_later_gets_every_byte_in_order_and_memory_holds_only_a_part() {
        let (mut reader, writer) = io::pipe().unwrap();
        let spool = Spool::start(writer).unwrap();
        let sent: Vec<u8> = (0..MEMORY_BYTES as u32)
            .flat_map(u32::to_le_bytes)
            .collect();
        // The second round begins after the file has been emptied.
        for _ in 0..2 {
            for chunk in sent.chunks(50_000) {
                spool.send(chunk).unwrap();
            }
            assert!(spool.queue.lock().memory.len() < MEMORY_BYTES + 50_000);
            assert!(!spool.await_backlog(MEMORY_BYTES, Duration::ZERO));
            let mut read = vec![0; sent.len()];
            reader.read_exact(&mut read).unwrap();
            assert!(read == sent);
            assert!(spool.await_backlog(0, Duration::from_secs(60)));
        }
    }

    #[test]
    fn a_reader_that_leaves_takes_the_backlog_with_it() {
        let (reader, writer) = io::pipe().unwrap();
        let spool = Spool::start(writer).unwrap();
        spool.send(&vec![0; MEMORY_BYTES]).unwrap();
        drop(reader);
        assert!(spool.await_backlog(0, Duration::from_secs(60)));
        assert_eq!(spool.send(b"more"), Err(Errno::EPIPE));
    }
}
