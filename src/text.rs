//! Reads text files as people save them (with a BOM, in UTF-16, with any line ending), and shortens and formats text.

pub mod suggest;
pub mod terminal;

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};

use crate::error::{Context, Error, Result};
use crate::limits;

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// The one place where bytes become UTF-8: by their byte order mark, else from `unmarked`, else as they are.
pub fn decoding(source: impl Read, unmarked: Option<&'static Encoding>) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(unmarked.is_none())
        .bom_override(true)
        .strip_bom(true)
        .build(source)
}

/// Guesses the encoding of prose that may be older than UTF-8, as Firefox does for a page that declares none.
pub fn likely_encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A Western domain settles doubt in favour of Windows-1252. Without one, `£5` is read as `Ł5`.
    detector.guess(Some(b"uk"), Utf8Detection::Allow)
}

/// Decodes bytes as `decoding` does, and keeps their line endings.
pub fn decode_from(bytes: &[u8], unmarked: Option<&'static Encoding>) -> Result<String> {
    let mut decoded = Vec::with_capacity(bytes.len());
    decoding(bytes, unmarked)
        .read_to_end(&mut decoded)
        .map_err(unreadable)?;
    String::from_utf8(decoded).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid).count();
        Error::invalid_input(format!("line {line} is not UTF-8 text")).hint(SAVE_AS_UTF8)
    })
}

/// Decodes a file's bytes and makes every line end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    as_lines(decode_from(bytes, None)?)
}

fn as_lines(text: String) -> Result<String> {
    // A few NUL bytes are allowed, because text that is pasted from a PDF has them.
    if memchr::memchr_iter(0, text.as_bytes()).count() > 1 + text.len() / 8 {
        return Err(
            Error::invalid_input("it is full of NUL bytes, so it is not UTF-8 text")
                .hint(SAVE_AS_UTF8),
        );
    }
    Ok(with_lf(text))
}

/// Makes every line end in `\n`.
pub fn with_lf(text: String) -> String {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    }
}

/// Reads and decodes at most `limit` bytes. The error does not name the source: add that with `within`.
pub fn read_from(source: impl Read, limit: usize) -> Result<String> {
    decode(&bytes_of(source, limit)?)
}

/// Reads a regular file that this program looked for. A path from the command line may be a pipe: see `read_argument`.
pub fn read(path: &Path, limit: usize) -> Result<String> {
    read_from(open(path).map_err(unreadable)?, limit)
}

/// Like `read`, for a path that the user typed, such as `<(command)`.
pub fn read_argument(path: &Path, limit: usize) -> Result<String> {
    read_from(File::open(path).map_err(unreadable)?, limit)
}

/// Opens a file to read. It refuses a FIFO or a device, which could keep us waiting for ever.
pub fn open(path: &Path) -> io::Result<File> {
    open_with(File::options().read(true), path)
}

pub fn open_with(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    // Merely opening a device can act on it, or wake a FIFO's writer.
    if let Ok(about) = path.metadata()
        && !about.is_file()
        && !about.is_dir()
        && !is_null_device(&about)
    {
        return Err(io::Error::other("it is not a regular file"));
    }
    options.open(path)
}

/// A link to `/dev/null` is the usual way to blank a file.
fn is_null_device(about: &Metadata) -> bool {
    about.file_type().is_char_device()
        && std::fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == about.rdev())
}

/// A file's bytes as they are, with the checks of `read`.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    bytes_of(open(path).map_err(unreadable)?, limit)
}

/// Like `read`, for a file that may be in a legacy encoding.
pub fn read_prose(path: &Path, limit: usize) -> Result<String> {
    prose_from(open(path), limit)
}

pub fn prose_from(file: io::Result<File>, limit: usize) -> Result<String> {
    let bytes = bytes_of(file.map_err(unreadable)?, limit)?;
    as_lines(decode_from(&bytes, Some(likely_encoding(&bytes)))?)
}

pub fn bytes_of(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() > limit {
        return Err(Error::invalid_input(format!(
            "it is larger than the limit of {}",
            limits::in_words(limit)
        )));
    }
    Ok(bytes)
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::invalid_input(format!("cannot read it: {cause}"))
}

/// Replaces a file in one step, through a symlink and keeping its mode, so a crash leaves the old or the new.
pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    write_bytes_atomically(path, text.as_bytes())
}

pub fn write_bytes_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(Path::new("/"));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(folder)?;
        if let Ok(existing) = target.metadata() {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&target).map_err(|error| error.error)?;
        Ok(())
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// 128 bits of SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// One line of at most `width` characters, ending in `…` when something was left out.
pub fn shorten(text: &str, width: usize) -> String {
    let mut letters = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = letters.by_ref().take(width).collect();
    if letters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// At most `bytes` of UTF-8, ending in `…` when something was left out. Some services limit bytes, not characters.
pub fn cut_to_bytes(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    match bytes.checked_sub('…'.len_utf8()) {
        Some(room) => format!("{}…", &text[..text.floor_char_boundary(room)]),
        None => String::new(),
    }
}

/// The start of a description, for a table.
pub fn first_sentence(text: &str) -> String {
    let first_paragraph = text.split("\n\n").next().unwrap_or(text);
    let mut line = shorten(first_paragraph, 160);
    if let Some(full_stop) = line.find(". ") {
        line.truncate(full_stop + 1);
    }
    line
}

/// Seconds for people: `250ms`, `1.5s`, `2m05s` or `1h30m`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.9995 => format!("{:.0}ms", seconds * 1000.0),
        ..59.95 => format!("{seconds:.1}s"),
        ..3599.5 => format!("{}m{:02}s", whole / 60, whole % 60),
        _ => format!("{}h{:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// Reads a number that is only digits. Unlike `str::parse`, it takes no `+`.
pub fn parse_digits(text: &str) -> Option<u32> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

/// A number with its noun: `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes text that stands between two XML tags. It is not enough for an attribute.
pub fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_prose_in_windows_1252_is_not_taken_for_another_encoding() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for note in [
            "£5 for tea",
            "naïve",
            "5µm",
            "œuvre",
            "«oui»",
            "It’s €5 – “fine”…",
            "a stray \0",
        ] {
            std::fs::write(&file, encoding_rs::WINDOWS_1252.encode(note).0).unwrap();
            assert_eq!(prose_from(File::open(&file), 100).unwrap(), note);
        }
    }
}
