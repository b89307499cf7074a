//! Writes a command's log as it comes. Nothing that goes wrong here fails the command.
//!
//! The head grows until it reaches the cap or the disk runs short. From then on only the end is kept, in
//! memory and in a second file, since that is where the error usually is. A log that stays short moves into the graph
//! at its end, since a file takes a whole block of the disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};

use crate::domain::{RunId, Settings, Size, Stream};
use crate::limits;
use crate::sql::Durability;
use crate::store::{LogChunk, Store, Transaction};

const SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// How much is written between two looks at the disk's free space.
const ROOM_CHECK_BYTES: u64 = 256 * 1024;
/// The end that is kept on a disk that has no room.
const SHORT_TAIL_BYTES: u64 = 32 * 1024;

pub struct Log<'a> {
    store: &'a Store,
    run_id: RunId,
    cap: u64,
    total_cap: u64,
    /// The head's file and its length. It is opened at the first byte.
    head: Option<(File, u64)>,
    tail: Option<LogTail>,
    /// How much both streams have written.
    end: u64,
    end_at_opening: u64,
    /// What `end` was at the last save, and when that was.
    saved: (u64, Instant),
}

/// The end of a log whose head has stopped growing.
struct LogTail {
    /// Why the head ended, and at which offset.
    why: String,
    from: u64,
    chunks: VecDeque<LogChunk>,
    bytes: u64,
    most_bytes: u64,
    /// How many bytes of the log the tail's file holds.
    stored: u64,
}

impl<'a> Log<'a> {
    /// With `has_earlier`, the log goes on after what an earlier attempt wrote.
    pub fn open(store: &'a Store, settings: &Settings, run_id: RunId, has_earlier: bool) -> Self {
        let total_cap = settings
            .max_total_log_size
            .map_or(limits::ALL_LOGS_BYTES, Size::bytes);
        let cap = settings
            .max_log_size
            .map_or(limits::LOG_BYTES, Size::bytes)
            .min(total_cap);
        let mut log = Self {
            store,
            run_id,
            cap,
            total_cap,
            head: None,
            tail: None,
            end: 0,
            end_at_opening: 0,
            saved: (0, Instant::now()),
        };
        if has_earlier {
            log.reopen();
        }
        log
    }

    fn reopen(&mut self) {
        self.end = self.store.log_end(self.run_id).unwrap_or(0);
        self.end_at_opening = self.end;
        if self.store.log_paths(self.run_id).tail.exists() {
            let from = self.store.log_head_end(self.run_id);
            let mut tail = LogTail::new(self.over_the_cap(), from, self.tail_bytes());
            let mut offset = from;
            while let Ok(chunks) = self.store.log_after(self.run_id, offset)
                && !chunks.is_empty()
            {
                for chunk in chunks {
                    offset = chunk.end();
                    tail.push(chunk);
                }
            }
            self.tail = Some(tail);
        }
    }

    fn tail_bytes(&self) -> u64 {
        limits::LOG_TAIL_BYTES.min(self.cap / 2)
    }

    fn over_the_cap(&self) -> String {
        format!("it grew past the cap of {}", Size::new(self.cap))
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if bytes.is_empty() || self.store.is_in_memory() {
            return;
        }
        let mut chunk = LogChunk {
            offset: self.end,
            time: self.store.now(),
            stream,
            bytes: bytes.to_vec(),
        };
        self.end = chunk.end();
        if self.tail.is_none() {
            self.tail = match self.append(&mut chunk) {
                Ok(()) if chunk.bytes.is_empty() => return,
                Ok(()) => Some(LogTail::new(
                    self.over_the_cap(),
                    chunk.offset,
                    self.tail_bytes(),
                )),
                Err(cause) => {
                    let most_bytes = SHORT_TAIL_BYTES.min(self.tail_bytes());
                    Some(LogTail::new(
                        format!("it could not be written: {cause}"),
                        chunk.offset,
                        most_bytes,
                    ))
                }
            };
        }
        if let Some(tail) = &mut self.tail {
            tail.push(chunk);
        }
    }

    /// Writes `chunk` to the head, and leaves in it what the head has no room for.
    fn append(&mut self, chunk: &mut LogChunk) -> io::Result<()> {
        let (file, length) = match self.head.take() {
            Some(head) => head,
            None => self.create()?,
        };
        let room = (self.cap - self.tail_bytes()).saturating_sub(length + LogChunk::HEADER_BYTES);
        let (file, length) = self.head.insert((file, length));

        let mut encoded = Vec::with_capacity(chunk.bytes.len() + 64);
        let rest = chunk.bytes.split_off(chunk.bytes.len().min(room as usize));
        chunk.encode(*length, &mut encoded);
        let taken = chunk.bytes.len();
        let grown = *length + encoded.len() as u64;
        chunk.bytes.extend(rest);

        if grown / ROOM_CHECK_BYTES > *length / ROOM_CHECK_BYTES && !self.store.has_room_for_logs()
        {
            return Err(io::Error::other("the disk is nearly full"));
        }
        if let Err(cause) = file.write_all(&encoded) {
            // Cut off the part of the chunk that was written.
            let _ = file.set_len(*length);
            return Err(cause);
        }
        *length = grown;
        chunk.drop_front(taken);
        Ok(())
    }

    fn create(&mut self) -> io::Result<(File, u64)> {
        // A write past this limit would end the process by a signal.
        self.cap = self
            .cap
            .min(getrlimit(Resource::RLIMIT_FSIZE).map_or(u64::MAX, |(largest, _)| largest));
        let paths = self.store.log_paths(self.run_id);
        let open = || {
            File::options()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(&paths.head)
        };
        let file = match open() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                paths.make_folder()?;
                open()?
            }
            opened => opened?,
        };

        let mut length = file.metadata()?.len();
        // What an earlier attempt wrote has moved into the graph.
        if length == 0 && self.end_at_opening > 0 {
            let earlier = self
                .store
                .short_log(self.run_id)
                .map_err(|error| io::Error::other(error.message))?
                .unwrap_or_default();
            (&file).write_all(&earlier)?;
            length = earlier.len() as u64;
        }
        Ok((file, length))
    }

    /// Saves the tail while the command runs, so that it can be followed and outlasts a crash.
    pub fn save_if_due(&mut self) {
        let (saved_end, saved_at) = self.saved;
        if saved_end != self.end && saved_at.elapsed() >= SAVE_INTERVAL {
            self.save_tail();
            let _counted_at_the_next_save = self.store.write_unless_busy(|tx| self.count(tx));
            self.saved = (self.end, Instant::now());
        }
    }

    /// Closes the log, and returns what is missing from it, if anything is.
    pub fn finish(mut self) -> Option<String> {
        self.save_tail();
        if self.end > self.end_at_opening && !self.move_into_graph() {
            // If this write fails, the log is still removed with its run.
            let _ = self.store.write(Durability::Normal, |tx| self.count(tx));
        }
        let LogTail {
            why, from, stored, ..
        } = self.tail?;
        let missing = self.end - from - stored;
        (missing > 0).then(|| format!("{missing} bytes after the first {from}: {why}"))
    }

    /// Moves a short log from its file into the graph. Returns false if it stays in its file.
    fn move_into_graph(&self) -> bool {
        if self.tail.is_some() {
            return false;
        }
        let Some(content) = self.store.log_paths(self.run_id).content_if_short() else {
            return false;
        };
        let moved = self.store.write(Durability::Normal, |tx| {
            tx.put_short_log(self.run_id, &content)?;
            tx.limit_logs(self.total_cap)
        });
        if moved.is_ok() {
            let _ = std::fs::remove_file(self.store.log_paths(self.run_id).head);
        }
        moved.is_ok()
    }

    fn save_tail(&mut self) {
        if let Some(tail) = &mut self.tail {
            let _told_by_finish = tail.save(&self.store.log_paths(self.run_id).tail);
        }
    }

    /// Stores the size of the log's files, and keeps all logs within their total cap.
    fn count(&self, tx: &Transaction) -> crate::error::Result<()> {
        let head = match &self.head {
            Some((_, length)) => *length,
            None => self
                .store
                .log_paths(self.run_id)
                .head
                .metadata()
                .map_or(0, |file| file.len()),
        };
        let tail = self.tail.as_ref().map_or(0, |tail| tail.bytes);
        tx.count_log_files(self.run_id, [head, tail])?;
        tx.limit_logs(self.total_cap)
    }
}

impl LogTail {
    fn new(why: String, from: u64, most_bytes: u64) -> Self {
        Self {
            why,
            from,
            chunks: VecDeque::new(),
            bytes: 0,
            most_bytes,
            stored: 0,
        }
    }

    fn push(&mut self, chunk: LogChunk) {
        self.bytes += LogChunk::HEADER_BYTES + chunk.bytes.len() as u64;
        self.chunks.push_back(chunk);
        while self.bytes > self.most_bytes
            && let Some(oldest) = self.chunks.front_mut()
        {
            let excess = self.bytes - self.most_bytes;
            let length = oldest.bytes.len() as u64;
            if excess < length {
                oldest.drop_front(excess as usize);
                self.bytes -= excess;
            } else {
                self.chunks.pop_front();
                self.bytes -= LogChunk::HEADER_BYTES + length;
            }
        }
    }

    fn save(&mut self, path: &Path) -> io::Result<()> {
        let mut encoded = Vec::new();
        for chunk in &self.chunks {
            chunk.encode(0, &mut encoded);
        }
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(&encoded)?;
        draft.persist(path)?;
        self.stored = self
            .chunks
            .iter()
            .map(|chunk| chunk.bytes.len() as u64)
            .sum();
        Ok(())
    }
}
