//! Writes an edited file back with the line ends that it had.

use std::path::Path;

use crate::error::Result;
use crate::{limits, text};

/// Writes `text`, whose lines end in LF, with CRLF if the file at `path` has any.
pub fn write_keeping_line_ends(path: &Path, text: &str) -> Result<()> {
    let uses_crlf = text::read_bytes(path, limits::FILE_BYTES)
        .is_ok_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"));
    let line_end = if uses_crlf { "\r\n" } else { "\n" };
    text::write_atomically(path, &text.replace('\n', line_end))
}
