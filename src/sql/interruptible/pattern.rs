//! `LIKE` and `GLOB`.

use rusqlite::{Result, ffi};

use super::{SqlFunctionCall, before_nul, failure, take_code};
use crate::limits;

/// SQLite's message for a pattern that is longer than its limit.
pub const TOO_COMPLEX: &str = "LIKE or GLOB pattern too complex";

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Like { escape: Option<u32> },
    Glob,
}

enum PatternToken<'a> {
    AnyText,
    AnyCharacter,
    Character(u32),
    /// The text between a set's brackets.
    Set(&'a [u8]),
    /// A bracket that is never closed, or an escape at the end.
    Malformed,
}

pub fn like(call: &mut SqlFunctionCall) -> Result<Option<bool>> {
    if call.context.len() == 2 {
        return compare(call, Syntax::Like { escape: None });
    }
    let Some(written) = call.text(2)? else {
        return Ok(None);
    };
    let mut written = before_nul(&written);
    let escape = take_code(&mut written);
    if escape.is_none() || !written.is_empty() {
        let message = "ESCAPE expression must be a single character";
        return Err(failure(ffi::SQLITE_ERROR, Some(message)));
    }
    compare(call, Syntax::Like { escape })
}

pub fn glob(call: &mut SqlFunctionCall) -> Result<Option<bool>> {
    compare(call, Syntax::Glob)
}

fn compare(call: &mut SqlFunctionCall, syntax: Syntax) -> Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (call.text(0)?, call.text(1)?) else {
        return Ok(None);
    };
    if pattern.len() > limits::SQL_PATTERN_BYTES {
        return Err(failure(ffi::SQLITE_ERROR, Some(TOO_COMPLEX)));
    }
    is_match(call, syntax, before_nul(&pattern), before_nul(&text)).map(Some)
}

/// Matches with backtracking: after a mismatch, the latest wildcard takes one more character. No
/// earlier one ever has to.
fn is_match(
    call: &mut SqlFunctionCall,
    syntax: Syntax,
    mut pattern: &[u8],
    mut text: &[u8],
) -> Result<bool> {
    // The rest of the pattern after that wildcard, and the text at which it was last tried.
    let mut retry = None;
    loop {
        let before = pattern.len() + text.len();
        let fits = match syntax.take_token(&mut pattern) {
            None if text.is_empty() => return Ok(true),
            None => false,
            Some(PatternToken::AnyText) if pattern.is_empty() => return Ok(true),
            Some(PatternToken::AnyText) => {
                text = syntax.next_candidate(pattern, text);
                retry = Some((pattern, text));
                true
            }
            Some(token) => match take_code(&mut text) {
                Some(code) => syntax.accepts(&token, code),
                None => return Ok(false),
            },
        };
        call.advance(1 + before - pattern.len() - text.len())?;
        if fits {
            continue;
        }
        let Some((rest, mut tried)) = retry else {
            return Ok(false);
        };
        if take_code(&mut tried).is_none() {
            return Ok(false);
        }
        pattern = rest;
        text = syntax.next_candidate(pattern, tried);
        retry = Some((pattern, text));
    }
}

impl Syntax {
    fn take_token<'a>(self, pattern: &mut &'a [u8]) -> Option<PatternToken<'a>> {
        let code = take_code(pattern)?;
        Some(match (self, char::from_u32(code)) {
            (Self::Like { escape }, _) if escape == Some(code) => {
                take_code(pattern).map_or(PatternToken::Malformed, PatternToken::Character)
            }
            (Self::Like { .. }, Some('%')) | (Self::Glob, Some('*')) => PatternToken::AnyText,
            (Self::Like { .. }, Some('_')) | (Self::Glob, Some('?')) => PatternToken::AnyCharacter,
            (Self::Glob, Some('[')) => take_set(pattern),
            _ => PatternToken::Character(code),
        })
    }

    fn accepts(self, token: &PatternToken, code: u32) -> bool {
        match *token {
            PatternToken::AnyText | PatternToken::AnyCharacter => true,
            PatternToken::Character(wanted) => match (self, ascii(wanted), ascii(code)) {
                (Self::Like { .. }, Some(wanted), Some(found)) => {
                    wanted.eq_ignore_ascii_case(&found)
                }
                _ => wanted == code,
            },
            PatternToken::Set(set) => match set.strip_prefix(b"^") {
                Some(set) => !is_in_set(set, code),
                None => is_in_set(set, code),
            },
            PatternToken::Malformed => false,
        }
    }

    /// Skips the text at which `pattern` cannot start, which makes a search for a word fast.
    fn next_candidate<'a>(self, mut pattern: &[u8], text: &'a [u8]) -> &'a [u8] {
        let Some(PatternToken::Character(code)) = self.take_token(&mut pattern) else {
            return text;
        };
        let Some(byte) = ascii(code) else {
            return text;
        };
        let found = memchr::memchr2(byte.to_ascii_lowercase(), byte.to_ascii_uppercase(), text);
        &text[found.unwrap_or(text.len())..]
    }
}

fn ascii(code: u32) -> Option<u8> {
    u8::try_from(code).ok().filter(u8::is_ascii)
}

/// Takes a set off `pattern`, which starts just after the opening bracket.
fn take_set<'a>(pattern: &mut &'a [u8]) -> PatternToken<'a> {
    // The first member may be `]`, and then does not close the set.
    let second = if pattern.starts_with(b"^") { 2 } else { 1 };
    let rest = pattern.get(second..).unwrap_or_default();
    let Some(offset) = memchr::memchr(b']', rest) else {
        *pattern = &[];
        return PatternToken::Malformed;
    };
    let (set, after) = pattern.split_at(second + offset);
    *pattern = &after[1..];
    PatternToken::Set(set)
}

fn is_in_set(mut set: &[u8], code: u32) -> bool {
    // A range can start only at a plain member: not at `]`, nor at the end of another range.
    let mut start = None;
    while let Some(member) = take_code(&mut set) {
        if member == u32::from(b'-')
            && let Some(first) = start.take()
            && let Some(last) = take_code(&mut set)
        {
            if (first..=last).contains(&code) {
                return true;
            }
        } else if member == code {
            return true;
        } else if member != u32::from(b']') {
            start = Some(member);
        }
    }
    false
}
