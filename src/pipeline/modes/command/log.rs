//! A command's log: stored while it runs, so that it can be followed, and bounded to each stream's two ends.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::domain::{RunId, Stream};
use crate::error::Result;
use crate::pipeline::excerpt;
use crate::sql::Durability;
use crate::store::{LogChunk, Store};

const HALF: u64 = excerpt::HALF as u64;
const SAVE_INTERVAL: Duration = Duration::from_millis(150);

pub struct Log<'a> {
    store: &'a Store,
    run_id: RunId,
    unsaved: VecDeque<LogChunk>,
    last_position: i64,
    /// The length of each stream so far.
    totals: [u64; 2],
    saved_at: Instant,
}

impl<'a> Log<'a> {
    /// A later attempt goes on where the log stands.
    pub fn open(store: &'a Store, run_id: RunId, has_earlier: bool) -> Result<Self> {
        let mut log = Self {
            store,
            run_id,
            unsaved: VecDeque::new(),
            last_position: 0,
            totals: [0; 2],
            saved_at: Instant::now(),
        };
        for chunk in if has_earlier { store.logs(run_id, 0)? } else { Vec::new() } {
            log.last_position = chunk.position;
            log.totals[chunk.stream as usize] = chunk.end();
        }
        Ok(log)
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let start = self.totals[stream as usize];
        let total = start + bytes.len() as u64;
        self.totals[stream as usize] = total;
        let (head, rest) = bytes.split_at(bytes.len().min(HALF.saturating_sub(start) as usize));
        let tail = &rest[rest.len().saturating_sub(HALF as usize)..];
        for (offset, piece) in [(start, head), (total - tail.len() as u64, tail)] {
            match self.unsaved.back_mut() {
                _ if piece.is_empty() => {}
                Some(last)
                    if last.stream == stream
                        && last.end() == offset
                        && offset != HALF
                        && last.bytes.len() < 4096 =>
                {
                    last.bytes.extend_from_slice(piece);
                }
                _ => {
                    self.last_position += 1;
                    self.unsaved.push_back(LogChunk {
                        position: self.last_position,
                        stream,
                        offset,
                        bytes: piece.to_vec(),
                    });
                    self.drop_middle(stream);
                }
            }
        }
    }

    fn middle(&self, stream: Stream) -> std::ops::Range<u64> {
        HALF..self.totals[stream as usize].saturating_sub(HALF)
    }

    fn drop_middle(&mut self, stream: Stream) {
        let middle = self.middle(stream);
        if !middle.is_empty() {
            self.unsaved.retain(|chunk| {
                chunk.stream != stream || chunk.offset < middle.start || chunk.end() > middle.end
            });
        }
    }

    pub fn is_due(&self) -> bool {
        !self.unsaved.is_empty() && self.saved_at.elapsed() >= SAVE_INTERVAL
    }

    pub fn save(&mut self) -> Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        self.saved_at = Instant::now();
        self.store.atomically(Durability::Normal, || {
            self.unsaved.iter().try_for_each(|chunk| self.store.add_log(self.run_id, chunk))?;
            let mut overlong = [Stream::Stdout, Stream::Stderr]
                .into_iter()
                .filter(|stream| !self.middle(*stream).is_empty());
            overlong.try_for_each(|stream| self.store.cut_log(self.run_id, stream, self.middle(stream)))
        })?;
        self.unsaved.clear();
        Ok(())
    }
}
