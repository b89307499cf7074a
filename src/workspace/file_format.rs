//! Writes an edited file back as it was saved: in its encoding, with its byte order mark and its line ends.

use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use similar::TextDiff;

use crate::error::Result;
use crate::{limits, text};

/// Replaces the file at `path` with `edited`, whose lines end in LF. A file that is new or unreadable becomes UTF-8.
pub fn write_keeping_format(path: &Path, edited: &str) -> Result<()> {
    let saved = text::read_bytes(path, limits::FILE_BYTES).unwrap_or_default();
    text::write_bytes_atomically(path, &in_format_of(&saved, edited))
}

fn in_format_of(saved: &[u8], edited: &str) -> Vec<u8> {
    let old = text::decode_from(saved, None).unwrap_or_default();
    let new = with_line_ends_of(&old, edited);
    let Some((encoding, _)) = Encoding::for_bom(saved) else {
        return new.into_bytes();
    };
    let marked = format!("\u{feff}{new}");
    // encoding_rs has no encoder for UTF-16.
    if encoding == UTF_16LE {
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        marked.into_bytes()
    }
}

/// Gives each line that was kept or changed the end that it has in `old`, and each added line that of the first line.
fn with_line_ends_of(old: &str, edited: &str) -> String {
    let ends = line_ends(old);
    let usual = ends.first().copied().unwrap_or("\n");
    if ends.iter().all(|end| *end == usual) {
        return edited.replace('\n', usual);
    }

    let mut new_ends = vec![usual; edited.lines().count()];
    let old = text::with_lf(old.to_owned());
    for operation in TextDiff::from_lines(old.as_str(), edited).ops() {
        for (from, to) in operation.old_range().zip(operation.new_range()) {
            if let Some(end) = ends.get(from)
                && let Some(new_end) = new_ends.get_mut(to)
            {
                *new_end = end;
            }
        }
    }
    let mut new = String::new();
    for (line, end) in edited.split_inclusive('\n').zip(new_ends) {
        // An LF straight after a CR would be read as part of that line's end.
        if line == "\n" && new.ends_with('\r') {
            new.push('\r');
        } else {
            new += &line.replace('\n', end);
        }
    }
    new
}

/// The end of each line that has one: LF, CRLF or CR.
fn line_ends(text: &str) -> Vec<&str> {
    let mut ends = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(['\r', '\n']) {
        let is_crlf = rest[start..].starts_with("\r\n");
        let stop = start + if is_crlf { 2 } else { 1 };
        ends.push(&rest[start..stop]);
        rest = &rest[stop..];
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_own_ends() {
        for (old, edited, expected) in [
            ("", "a\n", "a\n"),
            ("a\rb", "a\nnew\nb", "a\rnew\rb"),
            ("a\r\nb\nc\r\nd\n", "b\nnew\nd\n", "b\nnew\r\nd\n"),
            ("a\nb\r\nc", "new\na\nb\nc", "new\na\nb\r\nc"),
            ("a\nb\r", "a\nb\n\nc\n", "a\nb\r\rc\n"),
        ] {
            assert_eq!(with_line_ends_of(old, edited), expected);
        }
    }
}
