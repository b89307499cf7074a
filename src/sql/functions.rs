//! The functions that users' SQL has beyond SQLite's own. `docs/reference/sql.md` lists them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use chrono::NaiveDate;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::callbacks::CallbackState;
use crate::clock::Zone;
use crate::domain::tags;
use crate::{clock, limits};

/// The functions are not marked deterministic, or SQLite would be free to call `fail` ahead of its
/// condition.
const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_INNOCUOUS);

type TextResult = rusqlite::Result<Option<String>>;

pub fn register(connection: &Connection, shared: &CallbackState) -> rusqlite::Result<()> {
    let define = |name, arguments, body| define(connection, shared, name, arguments, body);
    define("root_tool", 0, |_, shared| {
        Ok(shared.caller().map(|caller| caller.root_tool.to_string()))
    })?;
    define("today", 0, today)?;
    define("now", 0, |_, shared| {
        Ok(Some(clock::format_timestamp(shared.clock.now())))
    })?;
    define("local_date", 1, |call, shared| {
        in_local_zone(call, shared, "%Y-%m-%d")
    })?;
    define("local_time", 1, |call, shared| {
        in_local_zone(call, shared, "%H:%M")
    })?;
    define("fail", 1, |call, _| {
        let message = text(call, 0).unwrap_or_else(|| "the query called fail()".into());
        Err(refusal(message.into_owned()))
    })?;
    define("shorten", 2, |call, _| {
        let length = call.get::<u32>(1)? as usize;
        Ok(text(call, 0).map(|text| shorten(&text, length)))
    })?;
    define("format_date", 2, format_date)?;
    define("lines", 1, |call, _| {
        text(call, 0).map(|text| lines(&text)).transpose()
    })?;
    connection.create_scalar_function("word_count", 1, FLAGS, |call| {
        let is_word = |word: &&str| word.contains(char::is_alphanumeric);
        Ok(text(call, 0).map(|text| text.split_whitespace().filter(is_word).count() as i64))
    })?;
    define("as_tag", 1, |call, _| {
        Ok(text(call, 0).map(|tag| tags::normalize(&tag)))
    })?;
    define("tags_of", 2, |call, _| {
        let given: Vec<String> = text(call, 1)
            .and_then(|list| serde_json::from_str(&list).ok())
            .unwrap_or_default();
        let all = tags::collect(
            given.iter().map(String::as_str),
            &text(call, 0).unwrap_or_default(),
        );
        Ok(Some(serde_json::json!(all).to_string()))
    })?;
    define("all_words", 1, |call, _| {
        Ok(Some(search_expression(
            &text(call, 0).unwrap_or_default(),
            " AND ",
        )))
    })?;
    define("any_word", 1, |call, _| {
        Ok(Some(search_expression(
            &text(call, 0).unwrap_or_default(),
            " OR ",
        )))
    })
}

/// Replaces SQLite's current date and time, so that column defaults follow the local day and
/// `TOOLS_NOW`, yet still work in the sqlite3 shell.
pub fn use_our_clock(connection: &Connection, shared: &CallbackState) -> rusqlite::Result<()> {
    define(connection, shared, "current_date", 0, today)?;
    define(connection, shared, "current_timestamp", 0, |_, shared| {
        Ok(Some(
            shared
                .clock
                .now()
                .format("%Y-%m-%d %H:%M:%S%.3f")
                .to_string(),
        ))
    })
}

fn define(
    connection: &Connection,
    shared: &CallbackState,
    name: &str,
    arguments: i32,
    body: fn(&Context, &CallbackState) -> TextResult,
) -> rusqlite::Result<()> {
    let shared = shared.clone();
    connection.create_scalar_function(name, arguments, FLAGS, move |call| body(call, &shared))
}

fn today(_: &Context, shared: &CallbackState) -> TextResult {
    Ok(shared.caller().map(|caller| caller.today.to_string()))
}

fn in_local_zone(call: &Context, shared: &CallbackState, format: &str) -> TextResult {
    let zone = shared.caller().map_or(Zone::UTC, |caller| caller.zone);
    // As with SQLite's own date functions, what is not a time gives NULL.
    let time = call.get::<clock::Timestamp>(0).ok();
    Ok(time.map(|time| time.with_timezone(&zone).format(format).to_string()))
}

/// Formats a date with chrono, since SQLite's own `strftime` has no names for days and months.
fn format_date(call: &Context, _: &CallbackState) -> TextResult {
    let (Ok(date), Some(format)) = (call.get::<NaiveDate>(0), text(call, 1)) else {
        return Ok(None);
    };
    let mut formatted = BoundedText::default();
    let written = date.format(&format).write_to(&mut formatted);
    let formatted = formatted.finish()?;
    written.map_err(|_| refusal(format!("`{format}` is not a format for a date")))?;
    Ok(Some(formatted))
}

/// The lines of a text, as a JSON list.
fn lines(text: &str) -> rusqlite::Result<String> {
    // Each line takes at least two quotes and a comma.
    if memchr::memchr_iter(b'\n', text.as_bytes()).count() > limits::SQL_VALUE_BYTES / 3 {
        return Err(refusal(too_long()));
    }
    let mut list = BoundedText {
        text: "[".into(),
        is_full: false,
    };
    for (index, line) in text.lines().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        if write!(list, "{comma}{}", Value::from(line)).is_err() {
            break;
        }
    }
    Ok(list.finish()? + "]")
}

/// A text that stops growing at the limit, for a result that may be many times its argument. SQLite
/// would refuse that only once it was whole.
#[derive(Default)]
struct BoundedText {
    text: String,
    is_full: bool,
}

impl BoundedText {
    fn finish(self) -> rusqlite::Result<String> {
        if self.is_full {
            Err(refusal(too_long()))
        } else {
            Ok(self.text)
        }
    }
}

impl Write for BoundedText {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.is_full |= self.text.len() + piece.len() > limits::SQL_VALUE_BYTES;
        if self.is_full {
            Err(fmt::Error)
        } else {
            self.text.write_str(piece)
        }
    }
}

pub fn too_long() -> String {
    format!(
        "a text, blob or row is larger than the limit of {}",
        limits::in_words(limits::SQL_VALUE_BYTES)
    )
}

fn refusal(message: String) -> rusqlite::Error {
    rusqlite::Error::UserFunctionError(message.into())
}

fn text<'a>(call: &'a Context, index: usize) -> Option<Cow<'a, str>> {
    match call.get_raw(index) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes)),
    }
}

/// Shortens a text to at most `length` characters and an ellipsis, between words where that loses
/// little.
fn shorten(text: &str, length: usize) -> String {
    let Some((end, next)) = text.char_indices().nth(length) else {
        return text.to_owned();
    };
    let between_words = text[..end + next.len_utf8()]
        .rfind(char::is_whitespace)
        .filter(|at| *at > end / 2);
    format!("{}…", text[..between_words.unwrap_or(end)].trim_end())
}

/// An FTS5 expression in which nothing that was typed is syntax, except that "quoted words" stay a phrase.
fn search_expression(typed: &str, operator: &str) -> String {
    let typed = typed.replace('\0', " ").replace(['“', '”'], "\"");
    let is_balanced = typed.matches('"').count().is_multiple_of(2);
    let terms = typed.split('"').enumerate().flat_map(|(index, part)| {
        let is_phrase = is_balanced && index % 2 == 1;
        part.split(move |letter: char| !is_phrase && letter.is_whitespace())
    });
    let searchable = terms
        .filter(|term| term.contains(char::is_alphanumeric))
        .take(limits::SEARCH_WORDS);
    format!(
        "\"{}\"",
        searchable
            .collect::<Vec<_>>()
            .join(&format!("\"{operator}\""))
    )
}
