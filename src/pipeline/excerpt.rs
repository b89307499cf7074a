//! Cuts a text that is too long to keep down to its head and its tail.

use crate::limits;

/// How much of each end is kept.
pub const HALF: usize = limits::STORED_OUTPUT_BYTES / 2;

/// Collects bytes as they come: all of them up to a limit, and beyond it only both ends.
pub struct Excerpt {
    limit: usize,
    /// Everything; or once over the limit, `HALF` bytes of the head followed by the tail.
    bytes: Vec<u8>,
    total: u64,
}

impl Excerpt {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            bytes: Vec::new(),
            total: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if !self.is_cut() {
            self.bytes.extend_from_slice(bytes);
            return;
        }
        let room_in_head = HALF.saturating_sub(self.bytes.len());
        let (head, rest) = bytes.split_at(room_in_head.min(bytes.len()));
        let tail = &rest[rest.len().saturating_sub(HALF)..];
        self.bytes.extend_from_slice(head);
        let kept_from = (self.bytes.len() + tail.len() - HALF).max(HALF);
        self.bytes.drain(HALF..kept_from);
        self.bytes.extend_from_slice(tail);
    }

    pub fn is_cut(&self) -> bool {
        self.total > self.limit as u64
    }

    /// The text, with a notice where it was cut. The cut falls between characters.
    pub fn into_text(self) -> String {
        if !self.is_cut() {
            return into_text(self.bytes);
        }
        let (head, tail) = self.bytes.split_at(HALF);
        let last_chunk = head.utf8_chunks().last();
        let unfinished = last_chunk.map_or(0, |last| last.invalid().len());
        let head = &head[..head.len() - unfinished];

        let is_continuation = |byte: &&u8| matches!(byte, 0x80..0xC0);
        let continuations = tail.iter().take(3).take_while(is_continuation).count();
        let tail = &tail[continuations..];

        let notice = cut_notice(self.total - (head.len() + tail.len()) as u64);
        into_text([head, notice.as_bytes(), tail].concat())
    }
}

/// Bytes that are not UTF-8 become U+FFFD.
pub fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

pub fn cut_notice(bytes: u64) -> String {
    format!("\n[… {bytes} bytes cut …]\n")
}

/// Both ends of a text that is longer than `bytes`, around a notice.
pub fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head_end = text.floor_char_boundary(bytes / 2);
    let tail_start = text.ceil_char_boundary(text.len() - bytes / 2);
    format!(
        "{}{}{}",
        &text[..head_end],
        cut_notice((tail_start - head_end) as u64),
        &text[tail_start..]
    )
}
