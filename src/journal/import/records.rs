//! Streams the objects of a JSON list, or of JSON Lines, one in memory at a time.

use std::cell::Cell;
use std::io::{BufReader, Read};

use serde::Deserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::domain::{Object, json};
use crate::error::{Code, Error, Result};
use crate::text;

/// Enough to tell the kind of file.
const PEEK_BYTES: u64 = 4096;

/// Calls `visit` with each object. An `InvalidInput` error from it gets the record's place added.
pub fn for_each(source: impl Read, mut visit: impl FnMut(Object) -> Result<()>) -> Result<()> {
    let mut decoded = text::decoding(source, None);
    let mut start = Vec::new();
    let peeked = decoded.by_ref().take(PEEK_BYTES).read_to_end(&mut start);
    peeked.map_err(|cause| Error::invalid_input(format!("cannot read it: {cause}")))?;
    let source = BufReader::new(start.as_slice().chain(decoded));
    if start.starts_with(b"PK\x03\x04") {
        return Err(
            Error::invalid_input("it is a zip archive").hint("unzip it, and import what it holds")
        );
    }

    let is_list = start.trim_ascii_start().starts_with(b"[");
    let line = Cell::new(1);
    let mut count = 0;
    let mut take = |record: &RawValue| {
        count += 1;
        parse(record.get())
            .and_then(&mut visit)
            .map_err(|error| match error.code {
                Code::InvalidInput if is_list => error.within(format!("item {count}")),
                Code::InvalidInput => error.within(format!("line {}", line.get())),
                _ => error,
            })
    };
    if !is_list {
        let parser = serde_json::Deserializer::from_reader(LineCounter {
            source,
            line: &line,
        });
        return parser
            .into_iter::<Box<RawValue>>()
            .try_for_each(|record| take(&record.map_err(not_json)?));
    }
    let mut parser = serde_json::Deserializer::from_reader(source);
    let mut failure = None;
    let parsed = parser
        .deserialize_seq(Items {
            take,
            failure: &mut failure,
        })
        .and_then(|()| parser.end());
    match failure {
        Some(failure) => Err(failure),
        None => parsed.map_err(not_json),
    }
}

fn not_json(cause: serde_json::Error) -> Error {
    let error = Error::invalid_input(format!("it is not valid JSON: {cause}"));
    if cause.is_eof() {
        error.hint("the file seems to be cut short")
    } else {
        error
    }
}

fn parse(record: &str) -> Result<Object> {
    let parsed = serde_json::from_str(record)
        .or_else(|_| serde_json::from_str(&json::without_half_pairs(record)));
    parsed.map_err(|cause| {
        if cause.is_data() {
            Error::invalid_input("it is not a JSON object")
        } else {
            not_json(cause)
        }
    })
}

struct Items<'a, F> {
    take: F,
    /// The error of `take`. serde can only carry an error's text, which would lose its code and its
    /// hint.
    failure: &'a mut Option<Error>,
}

impl<'de, F: FnMut(&RawValue) -> Result<()>> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(record) = items.next_element::<Box<RawValue>>()? {
            (self.take)(&record).map_err(|error| de::Error::custom(self.failure.insert(error)))?;
        }
        Ok(())
    }
}

/// Counts the lines read. serde_json reads a byte at a time, so that is the line on which a record
/// ended.
struct LineCounter<'a, R> {
    source: R,
    line: &'a Cell<usize>,
}

impl<R: Read> Read for LineCounter<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.line.update(|line| {
            line + buffer[..length]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count()
        });
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_named_with_its_place() {
        let require_id = |record: Object| {
            if record.contains_key("id") {
                Ok(())
            } else {
                Err(Error::invalid_input("no id"))
            }
        };
        for (text, words) in [
            ("{\"id\": 1}\n\n{}\n", "line 3: no id"),
            ("[{\"id\": 1}, {}]", "item 2: no id"),
            ("[1]", "item 1: it is not a JSON object"),
            ("[{\"id\": 1}", "cut short"),
        ] {
            let error = for_each(text.as_bytes(), require_id).unwrap_err();
            assert_eq!(error.code, Code::InvalidInput, "{text}");
            let said = format!("{} {}", error.message, error.hint.unwrap_or_default());
            assert!(said.contains(words), "{text}: {said}");
        }
    }
}
