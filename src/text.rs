//! Text files as people save them: with a BOM, in UTF-16, with any line ending.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Context, Error, Result};
use crate::limits;

/// Decodes a file's bytes and makes every line end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [1..=255, 0, 1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..=255, 0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').to_owned(),
            Err(error) => {
                let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
                return Err(Error::invalid_input(format!("line {line} is not UTF-8 text"))
                    .hint("save the file as UTF-8"));
            }
        },
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok();
    text.filter(|_| odd.is_empty())
        .ok_or_else(|| Error::invalid_input("it is not valid UTF-16 text").hint("save the file as UTF-8"))
}

/// Reads and decodes at most `limit` bytes. The error does not name the source: add that with `within`.
pub fn read_from(source: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limit {
        return Err(Error::invalid_input(format!(
            "it is larger than the limit of {}",
            limits::in_words(limit)
        )));
    }
    decode(&bytes)
}

pub fn read(path: &Path, limit: usize) -> Result<String> {
    read_from(std::fs::File::open(path).map_err(unreadable)?, limit)
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::invalid_input(format!("cannot read it: {cause}"))
}

/// Replaces a file in one step, through a symlink and keeping its mode, so a crash leaves the old or the new.
pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(Path::new("/"));
        std::fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        if let Ok(existing) = target.metadata() {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(|error| error.error)
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// 128 bits of SHA-256, in hex.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// One line of at most `width` characters, ending in `…` when something was left out.
pub fn shorten(text: &str, width: usize) -> String {
    let mut letters =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = letters.by_ref().take(width).collect();
    if letters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The start of a description, for a table.
pub fn first_sentence(text: &str) -> String {
    let line = shorten(text.split("\n\n").next().unwrap_or(text), 160);
    line.find(". ").map_or(&line[..], |end| &line[..=end]).to_owned()
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
