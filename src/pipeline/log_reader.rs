//! Reads the logs of a tree's calls, one after another and in constant memory. The logs may still be growing.

use std::collections::{BTreeMap, HashMap, VecDeque};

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
    /// Whether each piece is one line.
    by_line: bool,
    pattern: Option<Regex>,
    /// A line that matches is given as it was written, and not as a terminal would show it.
    pub keeps_controls: bool,
    positions: HashMap<RunId, ReadPosition>,
}

/// How far one call's log has been read.
#[derive(Default)]
struct ReadPosition {
    offset: u64,
    /// Lines still to pass over.
    skip: usize,
    /// For each stream, the start of a line or of a character whose rest is to come.
    held: [Option<LogChunk>; 2],
    /// For each stream, the offset up to which an earlier page has given it.
    starts: [u64; 2],
}

/// The end of one call's log.
struct LogEnd {
    offset: u64,
    /// How many lines from there on have each time. No line counts as older than the one before it.
    lines: BTreeMap<Timestamp, usize>,
}

/// Text of one stream. Where a part of the log was left out, a piece says so.
pub struct LogPiece<'a> {
    pub run: &'a Run,
    pub stream: Stream,
    pub time: Timestamp,
    pub bytes: Vec<u8>,
}

impl LogReader {
    /// A reader of whole lines. With a regular expression it gives only those that match, as a terminal would show
    /// them.
    pub fn by_line(pattern: Option<&str>) -> Result<Self> {
        let pattern = match pattern {
            Some(pattern) => Some(compile(pattern)?),
            None => None,
        };
        Ok(Self {
            by_line: true,
            pattern,
            ..Self::default()
        })
    }

    /// Passes over all but the newest lines that would be read, whichever calls wrote them.
    pub fn keep_last(&mut self, store: &Store, calls: &[&Run], lines: usize) -> Result<()> {
        // How many lines are kept for each time and call, and in all.
        let mut newest: BTreeMap<(Timestamp, usize), usize> = BTreeMap::new();
        let mut kept = 0;
        for (index, call) in calls.iter().enumerate().rev() {
            let is_too_old = match (newest.first_key_value(), call.state.ended_at()) {
                (Some(((oldest, _), _)), Some(ended)) => kept == lines && ended < *oldest,
                _ => false,
            };
            let wanted = if is_too_old { 0 } else { lines };
            let end = self.end_with(store, call, wanted)?;
            let found = end.lines.values().sum();
            self.positions
                .insert(call.run_id, ReadPosition::at(end.offset, found));
            kept += found;
            for (time, count) in end.lines {
                newest.insert((time, index), count);
            }

            while kept > lines
                && let Some(mut oldest) = newest.first_entry()
            {
                let dropped = (kept - lines).min(*oldest.get());
                kept -= dropped;
                *oldest.get_mut() -= dropped;
                if *oldest.get() == 0 {
                    oldest.remove();
                }
            }
        }
        for ((_, index), count) in newest {
            self.positions.entry(calls[index].run_id).or_default().skip -= count;
        }
        Ok(())
    }

    /// Finds an end of the call's log that has `wanted` whole lines, or else takes all of it.
    fn end_with(&mut self, store: &Store, call: &Run, wanted: usize) -> Result<LogEnd> {
        let length = store.log_end(call.run_id)?;
        let mut end = LogEnd {
            offset: length,
            lines: BTreeMap::new(),
        };
        let mut window = FIRST_WINDOW_BYTES;
        // The first line of each stream may have begun before the window.
        while wanted > 0
            && end.offset > 0
            && end.lines.values().sum::<usize>() < wanted.saturating_add(2)
        {
            end.offset = length.saturating_sub(window);
            end.lines.clear();
            self.positions
                .insert(call.run_id, ReadPosition::at(end.offset, 0));
            let mut time = Timestamp::MIN_UTC;
            for line in self.read(store, &[call], true) {
                time = time.max(line?.time);
                *end.lines.entry(time).or_default() += 1;
            }
            window = window.saturating_mul(8);
        }
        Ok(end)
    }

    /// Reads what has been written since the last read. Unless `is_last`, a running call's unfinished line is held
    /// back.
    pub fn read<'a>(
        &mut self,
        store: &Store,
        calls: &[&'a Run],
        is_last: bool,
    ) -> impl Iterator<Item = Result<LogPiece<'a>>> {
        let mut calls = VecDeque::from(calls.to_vec());
        let mut ready = Vec::new().into_iter();
        std::iter::from_fn(move || {
            loop {
                if let Some(piece) = ready.next() {
                    return Some(Ok(piece));
                }
                let call = *calls.front()?;
                match self.read_some(store, call, is_last || call.status().is_final()) {
                    Ok((pieces, has_more)) => {
                        ready = pieces.into_iter();
                        if !has_more {
                            calls.pop_front();
                        }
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
        let first = match cursor {
            Some(cursor) => self.go_to(calls, cursor)?,
            None => 0,
        };
        let mut page = Vec::new();
        let mut size = 0;
        for call in &calls[first..] {
            loop {
                let position = self.positions.entry(call.run_id).or_default();
                if size >= bytes && store.log_end(call.run_id)? > position.offset {
                    // A line or a character that the page ends in comes whole on the next.
                    let out = position.given_up_to(0);
                    let err = position.given_up_to(1);
                    let cursor = format!("{}-{}-{out}-{err}", call.run_id, position.skip);
                    return Ok((page, Some(cursor)));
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

    /// Moves to `cursor`, and returns the index of its call.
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
                ReadPosition {
                    offset,
                    skip: skip.parse().ok()?,
                    starts,
                    ..ReadPosition::default()
                },
            ))
        };
        let (index, position) =
            read().ok_or_else(|| Error::usage(format!("`{cursor}` is no place in this log")))?;
        self.positions.insert(calls[index].run_id, position);
        Ok(index)
    }

    /// Reads the next chunks of one log. Also returns whether there may be more.
    fn read_some<'a>(
        &mut self,
        store: &Store,
        run: &'a Run,
        is_over: bool,
    ) -> Result<(Vec<LogPiece<'a>>, bool)> {
        let Self {
            by_line,
            pattern,
            keeps_controls,
            positions,
        } = self;
        let position = positions.entry(run.run_id).or_default();
        let mut pieces = Vec::new();
        let mut give = |chunk: &LogChunk, bytes: &[u8]| {
            let shown;
            let written = bytes;
            let mut bytes = bytes;
            if pattern.is_some() && terminal::has_controls(bytes) {
                shown = terminal::as_shown(&String::from_utf8_lossy(bytes)).into_owned();
                bytes = shown.as_bytes();
            }
            let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
            if pattern
                .as_ref()
                .is_some_and(|pattern| !pattern.is_match(line))
            {
                return;
            }
            if position.skip > 0 {
                position.skip -= 1;
                return;
            }
            let given = if *keeps_controls { written } else { bytes };
            pieces.push(LogPiece {
                run,
                stream: chunk.stream,
                time: chunk.time,
                bytes: given.to_vec(),
            });
        };

        let chunks = store.log_after(run.run_id, position.offset)?;
        let has_more = !chunks.is_empty();
        for mut chunk in chunks {
            let gap = chunk.offset.saturating_sub(position.offset);
            position.offset = chunk.end();
            if gap > 0 {
                for held in position.held.iter_mut().filter_map(Option::take) {
                    give(&held, &held.bytes);
                }
                let notice = cut_notice(gap);
                let notice = if *by_line {
                    notice.trim_start()
                } else {
                    &notice
                };
                give(&chunk, notice.as_bytes());
            }
            let stream = chunk.stream as usize;
            let given_already = position.starts[stream].saturating_sub(chunk.offset) as usize;
            chunk.drop_front(chunk.bytes.len().min(given_already));
            position.held[stream] = split(position.held[stream].take(), chunk, *by_line, &mut give);
        }
        if !has_more && is_over {
            for held in position.held.iter_mut().filter_map(Option::take) {
                give(&held, &held.bytes);
            }
        }
        Ok((pieces, has_more))
    }
}

impl ReadPosition {
    fn at(offset: u64, skip: usize) -> Self {
        Self {
            offset,
            skip,
            ..Self::default()
        }
    }

    fn given_up_to(&self, stream: usize) -> u64 {
        self.held[stream]
            .as_ref()
            .map_or(self.offset.max(self.starts[stream]), |held| held.offset)
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.rsplit("error: ").next().unwrap_or_default();
        Error::usage(format!("`{pattern}` is not a regular expression: {cause}"))
            .hint("put \\ before a sign such as ( or [ to find it as it is")
    })
}

/// Passes the whole lines or characters that `chunk` completes to `give`, and returns what is left over.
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
        None if chunk.bytes.is_empty() => {}
        None => held = Some(chunk),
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
        struct LogPieceJson<'a> {
            run_id: RunId,
            tool_name: &'a Name,
            stream: Stream,
            time: String,
            text: String,
        }
        LogPieceJson {
            run_id: self.run.run_id,
            tool_name: &self.run.tool_name,
            stream: self.stream,
            time: clock::format_timestamp(self.time),
            text: self.text(),
        }
        .serialize(serializer)
    }
}
