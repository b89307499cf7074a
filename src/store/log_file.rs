//! The format of a log on disk: chunks, each a header and the bytes as they were written.
//!
//! No chunk crosses the border of a block, so a reader finds any place in a long log by bisecting the blocks.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::clock::Timestamp;
use crate::domain::Stream;

const BLOCK_BYTES: u64 = 256 * 1024;

/// A piece of what a command wrote.
#[derive(Debug, Clone, PartialEq)]
pub struct LogChunk {
    /// How many bytes both streams had before this chunk. A jump shows what was left out.
    pub offset: u64,
    pub time: Timestamp,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    /// The header has the stream's descriptor, the length, the offset and the time in milliseconds,
    /// all little-endian.
    pub const HEADER_BYTES: u64 = 1 + 4 + 8 + 8;

    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub fn drop_front(&mut self, count: usize) {
        self.bytes.drain(..count);
        self.offset += count as u64;
    }

    /// Appends the encoded chunk to `out`, which will lie at `position` in the file.
    pub fn encode(&self, position: u64, out: &mut Vec<u8>) {
        let mut rest = &self.bytes[..];
        while !rest.is_empty() {
            let room = BLOCK_BYTES - (position + out.len() as u64) % BLOCK_BYTES;
            if room <= Self::HEADER_BYTES {
                out.resize(out.len() + room as usize, 0);
                continue;
            }
            let (piece, after) =
                rest.split_at(rest.len().min((room - Self::HEADER_BYTES) as usize));
            out.push(if self.stream == Stream::Stdout { 1 } else { 2 });
            out.extend((piece.len() as u32).to_le_bytes());
            out.extend((self.end() - rest.len() as u64).to_le_bytes());
            out.extend(self.time.timestamp_millis().to_le_bytes());
            out.extend_from_slice(piece);
            rest = after;
        }
    }

    /// Takes one chunk off `bytes`. Returns `None` at padding, and at a chunk that is still being
    /// written or was torn by a crash.
    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let (descriptor, rest) = bytes
            .split_first()
            .filter(|(descriptor, _)| matches!(descriptor, 1 | 2))?;
        let (length, rest) = rest.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (time, rest) = rest.split_first_chunk()?;
        let (piece, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        *bytes = rest;

        let offset = u64::from_le_bytes(*offset);
        if offset >= 1 << 62 {
            return None;
        }
        Some(Self {
            offset,
            time: Timestamp::from_timestamp_millis(i64::from_le_bytes(*time))?,
            stream: if *descriptor == 1 {
                Stream::Stdout
            } else {
                Stream::Stderr
            },
            bytes: piece.to_vec(),
        })
    }
}

pub(super) struct LogFile {
    content: Content,
    length: u64,
}

enum Content {
    OnDisk(File),
    InMemory(Vec<u8>),
}

impl LogFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            length: file.metadata()?.len(),
            content: Content::OnDisk(file),
        })
    }

    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self {
            length: bytes.len() as u64,
            content: Content::InMemory(bytes),
        }
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        match &self.content {
            Content::OnDisk(file) => file.read_at(buffer, position),
            Content::InMemory(bytes) => {
                let mut rest = bytes.get(position as usize..).unwrap_or_default();
                rest.read(buffer)
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    fn blocks(&self) -> u64 {
        self.length.div_ceil(BLOCK_BYTES)
    }

    fn block(&self, index: u64) -> io::Result<Vec<LogChunk>> {
        let start = index * BLOCK_BYTES;
        let mut bytes = vec![0; BLOCK_BYTES.min(self.length - start) as usize];
        let read = self.read_at(&mut bytes, start)?;
        let mut rest = &bytes[..read];
        Ok(std::iter::from_fn(|| LogChunk::decode(&mut rest)).collect())
    }

    fn offset_of_block(&self, index: u64) -> Option<u64> {
        let mut offset = [0; 8];
        let read = self.read_at(&mut offset, index * BLOCK_BYTES + 5).ok()?;
        (read == offset.len()).then(|| u64::from_le_bytes(offset))
    }

    /// Up to a block of the chunks that end after `offset`.
    pub fn chunks_after(&self, offset: u64) -> io::Result<Vec<LogChunk>> {
        let mut low = 0;
        let mut high = self.blocks();
        while high - low > 1 {
            let middle = low.midpoint(high);
            let is_before = self
                .offset_of_block(middle)
                .is_some_and(|start| start <= offset);
            if is_before {
                low = middle;
            } else {
                high = middle;
            }
        }

        for index in low..self.blocks() {
            let mut chunks = self.block(index)?;
            chunks.retain(|chunk| chunk.end() > offset);
            if !chunks.is_empty() {
                return Ok(chunks);
            }
        }
        Ok(Vec::new())
    }

    /// The offset after the file's last whole chunk.
    pub fn end(&self) -> io::Result<Option<u64>> {
        for index in (0..self.blocks()).rev() {
            if let Some(last) = self.block(index)?.last() {
                return Ok(Some(last.end()));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_place_is_found_however_the_chunks_fall_on_the_blocks() {
        let mut random = fastrand::Rng::with_seed(12);
        let mut whole = Vec::new();
        let mut encoded = Vec::new();
        while whole.len() < 5 * BLOCK_BYTES as usize {
            let longest = [3, 40, 90_000][random.usize(..3)];
            let bytes: Vec<u8> = (0..random.usize(1..longest))
                .map(|_| random.u8(..))
                .collect();
            let chunk = LogChunk {
                offset: whole.len() as u64,
                time: Timestamp::UNIX_EPOCH,
                stream: Stream::Stderr,
                bytes,
            };
            chunk.encode(0, &mut encoded);
            whole.extend(chunk.bytes);
        }
        let file = tempfile::tempfile().unwrap();
        // The start of a chunk that a crash has torn.
        file.write_all_at(&[&encoded[..], &[1, 9, 0]].concat(), 0)
            .unwrap();
        let file = LogFile::new(file).unwrap();
        assert_eq!(file.end().unwrap(), Some(whole.len() as u64));
        assert_eq!(file.chunks_after(whole.len() as u64).unwrap(), []);
        for _ in 0..200 {
            let place = random.u64(..whole.len() as u64);
            let first = file.chunks_after(place).unwrap().remove(0);
            assert!((first.offset..first.end()).contains(&place));
            assert_eq!(
                first.bytes,
                whole[first.offset as usize..first.end() as usize]
            );
        }
    }
}
