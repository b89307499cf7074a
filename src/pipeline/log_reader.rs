//! Reads the logs of a tree's calls, one after another and in flat memory. They may still be growing.

use std::collections::{HashMap, VecDeque};

use regex::bytes::Regex;
use serde::Serialize;

use super::excerpt::{cut_notice, into_text};
use crate::clock::{self, Timestamp};
use crate::domain::{Name, Run, RunId, Stream};
use crate::error::{Error, Result};
use crate::limits;
use crate::store::{LogChunk, Store};
use crate::text::terminal;

/// How far from the end the search for the last lines begins.
const FIRST_WINDOW_BYTES: u64 = 16 * 1024;

#[derive(Default)]
pub struct LogReader {
    /// Each piece is then one line.
    by_line: bool,
    pattern: Option<Regex>,
    places: HashMap<RunId, Place>,
}

#[derive(Default)]
struct Place {
    offset: u64,
    /// Lines still to pass over.
    skip: usize,
    /// For each stream, the start of a line or of a character whose rest is to come.
    held: [Option<LogChunk>; 2],
    /// For each stream, the offset up to which an earlier page has given it.
    starts: [u64; 2],
}

/// Text of one stream. Where a part of the log was left out, a piece says so.
pub struct LogPiece<'a> {
    pub run: &'a Run,
    pub stream: Stream,
    pub time: Timestamp,
    pub bytes: Vec<u8>,
}

impl LogReader {
    /// Gives whole lines, and with a regular expression only those that match, as a terminal would show them.
    pub fn by_line(pattern: Option<&str>) -> Result<Self> {
        let compile = |pattern| {
            Regex::new(pattern).map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause.rsplit("error: ").next().unwrap_or_default();
                Error::usage(format!("`{pattern}` is not a regular expression: {cause}"))
                    .hint("put \\ before a sign such as ( or [ to find it as it is")
            })
        };
        Ok(Self {
            by_line: true,
            pattern: pattern.map(compile).transpose()?,
            places: HashMap::new(),
        })
    }

    /// Passes over all but the last lines that would be read.
    pub fn keep_last(&mut self, store: &Store, calls: &[&Run], mut lines: usize) -> Result<()> {
        for call in calls.iter().rev() {
            let (end, mut window) = (store.log_end(call.run_id)?, FIRST_WINDOW_BYTES);
            let mut place = Place {
                offset: end,
                ..Place::default()
            };
            while lines > 0 {
                let offset = end.saturating_sub(window);
                self.places.insert(
                    call.run_id,
                    Place {
                        offset,
                        ..Place::default()
                    },
                );
                let found = self
                    .read(store, &[call], true)
                    .try_fold(0, |sum, it| it.map(|_| sum + 1))?;
                // The first line of each stream may have begun before the window.
                if offset == 0 || found >= lines.saturating_add(2) {
                    place = Place {
                        offset,
                        skip: found.saturating_sub(lines),
                        ..Place::default()
                    };
                    lines = lines.saturating_sub(found);
                    break;
                }
                window = window.saturating_mul(8);
            }
            self.places.insert(call.run_id, place);
        }
        Ok(())
    }

    /// What has been written since the last read. Unless `is_last`, a running call's unfinished line waits.
    pub fn read<'a>(
        &mut self,
        store: &Store,
        calls: &[&'a Run],
        is_last: bool,
    ) -> impl Iterator<Item = Result<LogPiece<'a>>> {
        let (mut calls, mut ready) = (VecDeque::from(calls.to_vec()), Vec::new().into_iter());
        std::iter::from_fn(move || {
            loop {
                if let Some(piece) = ready.next() {
                    return Some(Ok(piece));
                }
                let call = *calls.front()?;
                match self.read_some(store, call, is_last || call.status().is_final()) {
                    Ok((pieces, has_more)) => {
                        ready = pieces.into_iter();
                        calls.pop_front_if(|_| !has_more);
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }

    /// One page of pieces from `cursor` on, and the cursor of the next page if there is more.
    pub fn page<'a>(
        &mut self,
        store: &Store,
        calls: &[&'a Run],
        cursor: Option<&str>,
        bytes: usize,
    ) -> Result<(Vec<LogPiece<'a>>, Option<String>)> {
        let first = cursor
            .map(|cursor| self.go_to(calls, cursor))
            .transpose()?
            .unwrap_or(0);
        let (mut page, mut size) = (Vec::new(), 0);
        for call in &calls[first..] {
            loop {
                let place = self.places.entry(call.run_id).or_default();
                if size >= bytes && store.log_end(call.run_id)? > place.offset {
                    // A line or a character that the page ends in comes whole on the next.
                    let [out, err] = [0, 1].map(|i| place.given_up_to(i));
                    return Ok((
                        page,
                        Some(format!("{}-{}-{out}-{err}", call.run_id, place.skip)),
                    ));
                }
                let (pieces, has_more) = self.read_some(store, call, true)?;
                size += pieces
                    .iter()
                    .map(|piece| piece.bytes.len() + size_of::<LogPiece>())
                    .sum::<usize>();
                page.extend(pieces);
                if !has_more {
                    break;
                }
            }
        }
        Ok((page, None))
    }

    /// Gives the index of the cursor's call.
    fn go_to(&mut self, calls: &[&Run], cursor: &str) -> Result<usize> {
        let read = || {
            let [run_id, skip, out, err] = cursor.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            let index = calls
                .iter()
                .position(|call| run_id.parse() == Ok(call.run_id))?;
            let starts: [u64; 2] = [out.parse().ok()?, err.parse().ok()?];
            let offset = starts[0].min(starts[1]);
            Some((
                index,
                Place {
                    offset,
                    skip: skip.parse().ok()?,
                    starts,
                    ..Place::default()
                },
            ))
        };
        let (index, place) =
            read().ok_or_else(|| Error::usage(format!("`{cursor}` is no place in this log")))?;
        self.places.insert(calls[index].run_id, place);
        Ok(index)
    }

    /// Also says whether there may be more.
    fn read_some<'a>(
        &mut self,
        store: &Store,
        run: &'a Run,
        is_over: bool,
    ) -> Result<(Vec<LogPiece<'a>>, bool)> {
        let Self {
            by_line,
            pattern,
            places,
        } = self;
        let (place, mut pieces) = (places.entry(run.run_id).or_default(), Vec::new());
        let mut give = |chunk: &LogChunk, bytes: &[u8]| {
            let shown;
            let mut bytes = bytes;
            if pattern.is_some() && terminal::has_controls(bytes) {
                shown = terminal::as_shown(&String::from_utf8_lossy(bytes)).into_owned();
                bytes = shown.as_bytes();
            }
            let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
            match place.skip {
                _ if pattern
                    .as_ref()
                    .is_some_and(|pattern| !pattern.is_match(line)) => {}
                0 => pieces.push(LogPiece {
                    run,
                    stream: chunk.stream,
                    time: chunk.time,
                    bytes: bytes.to_vec(),
                }),
                _ => place.skip -= 1,
            }
        };
        let chunks = store.log_after(run.run_id, place.offset)?;
        let has_more = !chunks.is_empty();
        for mut chunk in chunks {
            let gap = chunk
                .offset
                .saturating_sub(std::mem::replace(&mut place.offset, chunk.end()));
            if gap > 0 {
                place
                    .held
                    .iter_mut()
                    .filter_map(Option::take)
                    .for_each(|held| give(&held, &held.bytes));
                let notice = cut_notice(gap);
                give(
                    &chunk,
                    if *by_line {
                        notice.trim_start()
                    } else {
                        &notice
                    }
                    .as_bytes(),
                );
            }
            let stream = chunk.stream as usize;
            chunk.drop_front(
                chunk
                    .bytes
                    .len()
                    .min(place.starts[stream].saturating_sub(chunk.offset) as usize),
            );
            place.held[stream] = split(place.held[stream].take(), chunk, *by_line, &mut give);
        }
        if !has_more && is_over {
            place
                .held
                .iter_mut()
                .filter_map(Option::take)
                .for_each(|held| give(&held, &held.bytes));
        }
        Ok((pieces, has_more))
    }
}

impl Place {
    fn given_up_to(&self, stream: usize) -> u64 {
        self.held[stream]
            .as_ref()
            .map_or(self.offset.max(self.starts[stream]), |held| held.offset)
    }
}

/// Gives the whole lines or characters that `chunk` brings, and returns what is left over.
fn split(
    mut held: Option<LogChunk>,
    mut chunk: LogChunk,
    by_line: bool,
    give: &mut impl FnMut(&LogChunk, &[u8]),
) -> Option<LogChunk> {
    let is_long = held
        .as_ref()
        .is_some_and(|held| held.bytes.len() >= limits::LOG_LINE_BYTES);
    let whole = match memchr::memrchr(b'\n', &chunk.bytes) {
        Some(last) if by_line => last + 1,
        None if by_line && !is_long => 0,
        _ => chunk.bytes.len() - unfinished_character(&chunk.bytes),
    };
    for piece in chunk.bytes[..whole].split_inclusive(|byte| by_line && *byte == b'\n') {
        match held.take() {
            Some(start) => give(&start, &[&start.bytes, piece].concat()),
            None => give(&chunk, piece),
        }
    }
    chunk.drop_front(whole);
    match &mut held {
        Some(start) => start.bytes.extend(chunk.bytes),
        None => held = Some(chunk).filter(|rest| !rest.bytes.is_empty()),
    }
    held
}

/// How many bytes at the end are the start of a character.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_start = |length: &usize| {
        let end = std::str::from_utf8(&bytes[bytes.len() - length..]);
        end.is_err_and(|fault| fault.valid_up_to() == 0 && fault.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_start).unwrap_or(0)
}

impl LogPiece<'_> {
    pub fn text(&self) -> String {
        into_text(self.bytes.clone())
    }
}

impl Serialize for LogPiece<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            run_id: RunId,
            tool_name: &'a Name,
            stream: Stream,
            time: String,
            text: String,
        }
        let (
            Run {
                run_id, tool_name, ..
            },
            time,
        ) = (self.run, clock::format_timestamp(self.time));
        Shown {
            run_id: *run_id,
            tool_name,
            stream: self.stream,
            time,
            text: self.text(),
        }
        .serialize(serializer)
    }
}
