//! Documents that are written as they are read, because they may not fit in memory.

use std::cell::{OnceCell, RefCell};
use std::io::{self, BufWriter, Write};

use serde::ser::{self, Serialize, SerializeSeq, Serializer};

use super::out;
use crate::error::{Context, Error, Result};
use crate::yaml;

const BUFFER_BYTES: usize = 64 * 1024;

/// Standard output, for one such document.
#[derive(Default)]
pub struct StreamedDocument {
    /// serde can only carry an error's text, which would lose its code and its hint.
    failure: OnceCell<Error>,
}

/// A list that takes each item from its iterator as it is written.
pub struct StreamedList<'a, I> {
    items: RefCell<I>,
    stream: &'a StreamedDocument,
}

impl StreamedDocument {
    pub fn list<I>(&self, items: I) -> StreamedList<'_, I> {
        StreamedList {
            items: RefCell::new(items),
            stream: self,
        }
    }

    pub fn json(&self, document: &impl Serialize) -> Result<()> {
        self.write(|writer| {
            serde_json::to_writer_pretty(&mut *writer, document)
                .context(|| "cannot write JSON".into())?;
            writeln!(writer).context(|| "cannot write JSON".into())
        })
    }

    pub fn yaml(&self, document: &impl Serialize) -> Result<()> {
        self.write(|writer| yaml::to_writer(writer, document))
    }

    fn write(
        &self,
        serialize: impl FnOnce(&mut BufWriter<StdoutWriter>) -> Result<()>,
    ) -> Result<()> {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, StdoutWriter);
        match serialize(&mut writer) {
            Err(error) if !out::is_closed() => {
                // Not flushed, so that a short document is never printed in part.
                drop(writer.into_parts());
                Err(self.failure.get().cloned().unwrap_or(error))
            }
            _ => Ok(()),
        }
    }
}

impl<T: Serialize, I: Iterator<Item = Result<T>>> Serialize for StreamedList<'_, I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for item in &mut *self.items.borrow_mut() {
            let item = item
                .map_err(|error| ser::Error::custom(self.stream.failure.get_or_init(|| error)))?;
            list.serialize_element(&item)?;
        }
        list.end()
    }
}

struct StdoutWriter;

impl Write for StdoutWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if out::bytes(bytes) {
            Ok(bytes.len())
        } else {
            Err(io::ErrorKind::BrokenPipe.into())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
