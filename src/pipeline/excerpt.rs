//! The head and the tail of something too long to keep.

use crate::limits;

pub const HALF: usize = limits::STORED_OUTPUT_BYTES / 2;

/// Takes bytes as they come, whole up to a limit, and beyond it only both ends.
pub struct Excerpt {
    limit: usize,
    /// Everything; or once over the limit, `HALF` bytes of the head followed by the tail.
    bytes: Vec<u8>,
    total: u64,
}

impl Excerpt {
    pub fn new(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if !self.is_cut() {
            return self.bytes.extend_from_slice(bytes);
        }
        let (head, rest) = bytes.split_at(HALF.saturating_sub(self.bytes.len()).min(bytes.len()));
        let tail = &rest[rest.len().saturating_sub(HALF)..];
        self.bytes.extend_from_slice(head);
        self.bytes.drain(HALF..(self.bytes.len() + tail.len() - HALF).max(HALF));
        self.bytes.extend_from_slice(tail);
    }

    pub fn is_cut(&self) -> bool {
        self.total > self.limit as u64
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    pub fn into_text(self) -> String {
        if !self.is_cut() {
            return String::from_utf8(self.bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        }
        let (head, tail) = self.bytes.split_at(HALF);
        let notice = cut_notice(self.total - self.bytes.len() as u64);
        format!("{}{notice}{}", String::from_utf8_lossy(head), String::from_utf8_lossy(tail))
    }
}

pub fn cut_notice(bytes: u64) -> String {
    format!("\n[… {bytes} bytes cut …]\n")
}
