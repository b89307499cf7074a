//! `instr`, `replace`, and the forms of `trim` and `unhex` that take a set of characters.

use memchr::memmem;
use rusqlite::types::ValueRef;
use rusqlite::{Result, ffi};

use super::{
    SqlFunctionCall, Text, before_nul, failure, is_continuation, take_character, take_code,
};
use crate::limits;

pub fn instr(call: &mut SqlFunctionCall) -> Result<Option<i64>> {
    let (Some(haystack), Some(needle)) = (call.text(0)?, call.text(1)?) else {
        return Ok(None);
    };
    let Some(offset) = memmem::find(&haystack, &needle) else {
        return Ok(Some(0));
    };
    let is_blob = |index| matches!(call.context.get_raw(index), ValueRef::Blob(_));
    if offset == 0 || (is_blob(0) && is_blob(1)) {
        return Ok(Some(offset as i64 + 1));
    }
    // In text, no match starts in the middle of a character.
    if is_continuation(needle[0]) {
        return Ok(Some(0));
    }
    let passed = haystack[1..=offset]
        .iter()
        .filter(|byte| !is_continuation(**byte))
        .count();
    Ok(Some(passed as i64 + 1))
}

pub fn replace(call: &mut SqlFunctionCall) -> Result<Option<Text>> {
    let (Some(text), Some(old)) = (call.text(0)?, call.text(1)?) else {
        return Ok(None);
    };
    if matches!(old.first(), None | Some(0)) {
        return Ok(Some(Text(text.into_owned())));
    }
    let Some(new) = call.text(2)? else {
        return Ok(None);
    };
    let mut replaced = Vec::with_capacity(text.len());
    let mut copied = 0;
    for offset in memmem::find_iter(&text, &old) {
        call.advance(old.len() + new.len())?;
        replaced.extend_from_slice(&text[copied..offset]);
        if replaced.len() + new.len() > limits::SQL_VALUE_BYTES {
            return Err(failure(ffi::SQLITE_TOOBIG, None));
        }
        replaced.extend_from_slice(&new);
        copied = offset + old.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    Ok(Some(Text(replaced)))
}

/// Takes a character off one end of a text, if it is there.
type Strip = for<'a> fn(&'a [u8], &[u8]) -> Option<&'a [u8]>;
const LEFT: Strip = |text, character| text.strip_prefix(character);
const RIGHT: Strip = |text, character| text.strip_suffix(character);

pub fn trim(call: &mut SqlFunctionCall) -> Result<Option<Text>> {
    trim_ends(call, &[LEFT, RIGHT])
}

pub fn ltrim(call: &mut SqlFunctionCall) -> Result<Option<Text>> {
    trim_ends(call, &[LEFT])
}

pub fn rtrim(call: &mut SqlFunctionCall) -> Result<Option<Text>> {
    trim_ends(call, &[RIGHT])
}

fn trim_ends(call: &mut SqlFunctionCall, ends: &[Strip]) -> Result<Option<Text>> {
    let (Some(text), Some(set)) = (call.text(0)?, call.text(1)?) else {
        return Ok(None);
    };
    let set = before_nul(&set);
    let mut text = &*text;
    for strip in ends {
        let mut untried = set;
        while let Some(character) = take_character(&mut untried) {
            call.advance(character.len())?;
            if let Some(rest) = strip(text, character) {
                text = rest;
                untried = set;
            }
        }
    }
    Ok(Some(Text(text.to_vec())))
}

pub fn unhex(call: &mut SqlFunctionCall) -> Result<Option<Vec<u8>>> {
    let (Some(text), Some(separators)) = (call.text(0)?, call.text(1)?) else {
        return Ok(None);
    };
    let digit = |code| char::from_u32(code)?.to_digit(16);
    let mut text = before_nul(&text);
    let mut blob = Vec::new();
    while let Some(code) = take_code(&mut text) {
        if let Some(high) = digit(code) {
            let Some(low) = take_code(&mut text).and_then(digit) else {
                return Ok(None);
            };
            blob.push((high * 16 + low) as u8);
            continue;
        }
        call.advance(separators.len())?;
        let mut untried = &*separators;
        if !std::iter::from_fn(|| take_code(&mut untried)).any(|separator| separator == code) {
            return Ok(None);
        }
    }
    Ok(Some(blob))
}
