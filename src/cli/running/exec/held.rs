//! What a command writes under `--quiet`, kept until it is known whether it failed.

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::cli::ui::out;
use crate::domain::Stream;

const IN_MEMORY_BYTES: usize = 4 * 1024 * 1024;
const PIECE_BYTES: usize = 64 * 1024;

pub struct HeldOutput {
    bytes: SpooledTempFile,
    /// The stream and the length of each stretch of `bytes`, in order.
    stretches: Vec<(Stream, usize)>,
    /// There was no room to keep more, so the rest is printed as it comes.
    is_passing_on: bool,
}

impl HeldOutput {
    pub fn new() -> Self {
        Self {
            bytes: SpooledTempFile::new(IN_MEMORY_BYTES),
            stretches: Vec::new(),
            is_passing_on: false,
        }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if !self.is_passing_on && self.bytes.write_all(bytes).is_err() {
            self.print();
            self.is_passing_on = true;
        }
        if self.is_passing_on {
            return print(stream, bytes);
        }
        match self.stretches.last_mut() {
            Some((last, length)) if *last == stream => *length += bytes.len(),
            _ => self.stretches.push((stream, bytes.len())),
        }
    }

    pub fn print(&mut self) {
        if let Err(cause) = self.read_back() {
            out::warning(&format!(
                "the rest of its output is only in the log: {cause}"
            ));
        }
    }

    fn read_back(&mut self) -> io::Result<()> {
        self.bytes.rewind()?;
        let mut buffer = vec![0; PIECE_BYTES];
        for (stream, mut length) in std::mem::take(&mut self.stretches) {
            while length > 0 {
                let piece = &mut buffer[..length.min(PIECE_BYTES)];
                self.bytes.read_exact(piece)?;
                print(stream, piece);
                length -= piece.len();
            }
        }
        Ok(())
    }
}

fn print(stream: Stream, bytes: &[u8]) {
    match stream {
        Stream::Stdout => _ = out::bytes(bytes),
        Stream::Stderr => out::stderr_bytes(bytes),
    }
}
