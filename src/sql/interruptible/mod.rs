//! Replacements for those of SQLite's text functions whose time is the product of two lengths.
//!
//! SQLite cannot be interrupted inside a function, and one call of its `instr` can take hours. These take linear
//! time or look at the script's `Stop` as they go. They may be in a user's indexes, so they must give exactly
//! what SQLite's own give, also for text that is not UTF-8. The tests compare the two.

mod pattern;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, Result, ffi};

use super::callbacks::CallbackState;

pub use pattern::TOO_COMPLEX;

/// The flags of SQLite's own functions, which let a schema use them.
const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

/// The bytes that a function goes through between checks of the `Stop`: a few milliseconds' worth.
const BYTES_PER_LOOK: usize = 1024 * 1024;

pub fn replace_text_functions(connection: &Connection, shared: &CallbackState) -> Result<()> {
    define(connection, shared, "instr", 2, text::instr)?;
    define(connection, shared, "replace", 3, text::replace)?;
    define(connection, shared, "trim", 2, text::trim)?;
    define(connection, shared, "ltrim", 2, text::ltrim)?;
    define(connection, shared, "rtrim", 2, text::rtrim)?;
    define(connection, shared, "unhex", 2, text::unhex)
}

/// After this, `LIKE` and `GLOB` no longer use an index.
pub fn replace_like_and_glob(connection: &Connection, shared: &CallbackState) -> Result<()> {
    define(connection, shared, "like", 2, pattern::like)?;
    define(connection, shared, "like", 3, pattern::like)?;
    define(connection, shared, "glob", 2, pattern::glob)
}

fn define<T: ToSql + 'static>(
    connection: &Connection,
    shared: &CallbackState,
    name: &str,
    arguments: i32,
    body: fn(&mut SqlFunctionCall) -> Result<Option<T>>,
) -> Result<()> {
    let shared = shared.clone();
    connection.create_scalar_function(name, arguments, FLAGS, move |context| {
        body(&mut SqlFunctionCall {
            context,
            shared: &shared,
            bytes_since_look: 0,
        })
    })
}

/// One call of a function.
struct SqlFunctionCall<'a> {
    context: &'a Context<'a>,
    shared: &'a CallbackState,
    bytes_since_look: usize,
}

impl<'a> SqlFunctionCall<'a> {
    /// An argument as SQLite would turn it into text, or `None` for NULL.
    fn text(&mut self, index: usize) -> Result<Option<Cow<'a, [u8]>>> {
        let text: Cow<[u8]> = match self.context.get_raw(index) {
            ValueRef::Null => return Ok(None),
            ValueRef::Integer(number) => number.to_string().into_bytes().into(),
            ValueRef::Real(number) => as_sqlite_writes(number)?.into_bytes().into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
        };
        self.advance(text.len())?;
        Ok(Some(text))
    }

    /// Counts this many bytes of work, and fails if the statement is to end.
    fn advance(&mut self, bytes: usize) -> Result<()> {
        self.bytes_since_look += bytes;
        if self.bytes_since_look < BYTES_PER_LOOK {
            return Ok(());
        }
        self.bytes_since_look = 0;
        if self.shared.should_interrupt() {
            return Err(failure(ffi::SQLITE_INTERRUPT, None));
        }
        Ok(())
    }
}

/// Has SQLite write a number as text. Its way of rounding is its own, and has changed between
/// versions.
fn as_sqlite_writes(number: f64) -> Result<String> {
    thread_local! {
        static SCRATCH: std::cell::OnceCell<Connection> = const { std::cell::OnceCell::new() };
    }
    SCRATCH.with(|scratch| {
        let connection = match scratch.get() {
            Some(connection) => connection,
            None => {
                let opened = Connection::open_in_memory()?;
                scratch.get_or_init(|| opened)
            }
        };
        let mut cast = connection.prepare_cached("SELECT CAST(? AS TEXT)")?;
        cast.query_row([number], |row| row.get(0))
    })
}

fn failure(code: std::ffi::c_int, message: Option<&str>) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), message.map(str::to_owned))
}

/// A result of type TEXT, which need not be UTF-8.
struct Text(Vec<u8>);

impl ToSql for Text {
    fn to_sql(&self, target: Assign) -> Result<()> {
        ValueRef::Text(&self.0).to_sql(target)
    }
}

/// The text up to its first NUL. SQLite ends some arguments there, as C does.
fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Takes the bytes of the first character off `text`.
fn take_character<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (first, rest) = text.split_first()?;
    let mut length = 1;
    if *first >= 0xC0 {
        length += rest
            .iter()
            .take_while(|byte| is_continuation(**byte))
            .count();
    }
    text.split_off(..length)
}

/// Takes the first character off `text`, and decodes it as leniently as SQLite does.
fn take_code(text: &mut &[u8]) -> Option<u32> {
    let (&first, rest) = take_character(text)?.split_first()?;
    if first < 0xC0 {
        return Some(first.into());
    }
    let mut code = u32::from(first) & (0xFF >> first.leading_ones());
    for byte in rest {
        code = (code << 6) | u32::from(byte & 0x3F);
    }
    if code < 0x80 || (0xD800..0xE000).contains(&code) {
        return Some(char::REPLACEMENT_CHARACTER.into());
    }
    Some(code)
}
