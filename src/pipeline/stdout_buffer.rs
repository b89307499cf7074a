//! Keeps the root's standard output from a file or a pipe until it is known that no other attempt will replace it.

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

use super::frontend::{Frontend, Update};
use crate::domain::Stream;
use crate::error::{Context, Result};
use crate::limits;

const MEMORY_BYTES: usize = 1024 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct StdoutBuffer {
    /// `None` while output goes straight through.
    file: Option<SpooledTempFile>,
    length: usize,
    /// Why this attempt's output had to be sent before the attempt ended.
    pub overflow: Option<String>,
    /// Why the buffered output could not be read back.
    failure: Option<io::Error>,
}

impl StdoutBuffer {
    pub fn buffering() -> Self {
        Self {
            file: Some(SpooledTempFile::new(MEMORY_BYTES)),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Buffers `bytes`, or sends them on if output is not being buffered. When the buffer can take no more it is
    /// flushed.
    pub fn send(&mut self, bytes: &[u8], frontend: &Frontend) {
        if let Some(file) = &mut self.file {
            let kept = if self.length + bytes.len() > limits::RETRIED_STREAM_BYTES {
                let limit = limits::in_words(limits::RETRIED_STREAM_BYTES);
                Err(io::Error::other(format!("it is over the limit of {limit}")))
            } else {
                file.write_all(bytes)
            };
            match kept {
                Ok(()) => {
                    self.length += bytes.len();
                    return;
                }
                Err(cause) => self.overflow = Some(cause.to_string()),
            }
            self.failure = self.flush(frontend).err();
        }
        frontend.send(Update::Output {
            stream: Stream::Stdout,
            bytes,
        });
    }

    /// Sends what is buffered, once the attempt is known to be the last.
    pub fn release(mut self, frontend: &Frontend) -> Result<()> {
        let released = match self.failure.take() {
            Some(failure) => Err(failure),
            None => self.flush(frontend),
        };
        released.context(|| "cannot pass on its output".into())
    }

    fn flush(&mut self, frontend: &Frontend) -> io::Result<()> {
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        file.rewind()?;
        let mut chunk = vec![0; CHUNK_BYTES];
        while self.length > 0 {
            let bytes = &mut chunk[..self.length.min(CHUNK_BYTES)];
            file.read_exact(bytes)?;
            self.length -= bytes.len();
            frontend.send(Update::Output {
                stream: Stream::Stdout,
                bytes,
            });
        }
        Ok(())
    }
}
