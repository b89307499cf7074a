//! Parses JSON from outside within a limit, because a `Value` can take a hundred times the memory of its text.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::limits;

/// Parses one text. `not_json` makes the error for text that is malformed rather than too large.
pub fn parse(text: &str, not_json: impl FnOnce(serde_json::Error) -> Error) -> Result<Value> {
    ValueBudget::default()
        .parse(text.as_bytes())?
        .map_err(not_json)
}

/// Text as it is, and anything else as JSON.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Replaces each lone half of a surrogate pair with U+FFFD. JavaScript and Python write one wherever an emoji was cut
/// in two.
pub fn without_half_pairs(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        repaired.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{fffd}")),
            _ => (rest.ceil_char_boundary(2), None),
        };
        repaired.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    repaired + rest
}

/// Counts the values of several texts that end up in one result.
#[derive(Default)]
pub struct ValueBudget {
    spent: Cell<usize>,
    /// A number was read that may have been a whole one beyond 64 bits.
    may_have_rounded: Cell<bool>,
}

impl ValueBudget {
    pub fn spend(&self, values: usize) -> Result<()> {
        self.spent.set(self.spent.get() + values);
        if self.spent.get() <= limits::JSON_VALUES {
            return Ok(());
        }
        Err(Error::failed(format!(
            "the JSON holds more than the limit of {} values",
            limits::JSON_VALUES
        )))
    }

    /// The inner error is for malformed text, which costs nothing. A whole number beyond 64 bits, which is
    /// nearly always an identifier, becomes text and so keeps its digits.
    pub fn parse(&self, text: &[u8]) -> Result<serde_json::Result<Value>> {
        let spent = self.spent.get();
        let parsed = self.parse_as_written(text)?;
        if self.may_have_rounded.take() && parsed.is_ok() {
            drop(parsed);
            self.spent.set(spent);
            return self.parse_as_written(&with_long_integers_quoted(text));
        }
        Ok(parsed)
    }

    fn parse_as_written(&self, text: &[u8]) -> Result<serde_json::Result<Value>> {
        let spent_before = self.spent.get();
        let mut reader = serde_json::Deserializer::from_slice(text);
        let parsed = self.deserialize(&mut reader).and_then(|value| {
            reader.end()?;
            Ok(value)
        });
        // Going over the limit ends the parse like a syntax error. This tells the two apart.
        self.spend(0)?;
        if parsed.is_err() {
            self.spent.set(spent_before);
        }
        Ok(parsed)
    }
}

/// Quotes the whole numbers that do not fit 64 bits. The text must be valid JSON. A visitor cannot do this, because
/// serde_json shows it only the rounded value.
fn with_long_integers_quoted(mut json: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(json.len());
    while let Some(first) = json.first() {
        let length = match first {
            b'"' => {
                let mut is_escaped = false;
                let is_inside = |byte: &&u8| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && **byte == b'\\';
                    was_escaped || **byte != b'"'
                };
                2 + json[1..].iter().take_while(is_inside).count()
            }
            b'-' | b'0'..=b'9' => json
                .iter()
                .take_while(|byte| b"0123456789+-.eE".contains(byte))
                .count(),
            _ => 1,
        };
        let (token, rest) = json.split_at(length);
        let is_whole = token
            .strip_prefix(b"-")
            .unwrap_or(token)
            .iter()
            .all(u8::is_ascii_digit);
        let is_long =
            |digits: &str| digits.parse::<i64>().is_err() && digits.parse::<u64>().is_err();
        if is_whole && str::from_utf8(token).is_ok_and(is_long) {
            quoted.push(b'"');
            quoted.extend(token);
            quoted.push(b'"');
        } else {
            quoted.extend(token);
        }
        json = rest;
    }
    quoted
}

impl<'de> DeserializeSeed<'de> for &ValueBudget {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1).map_err(de::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

/// Lists and maps get no spare room, which would be most of a small one.
impl<'de> Visitor<'de> for &ValueBudget {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        self.may_have_rounded
            .update(|earlier| earlier || number.abs() >= i64::MAX as f64);
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            if items.is_empty() {
                items.reserve_exact(1);
            }
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(1).map_err(de::Error::custom)?;
            entries.push((key, access.next_value_seed(self)?));
        }
        // A copy of a map has room for three entries, however few it holds.
        if let length @ 1..3 = entries.len() {
            self.spend(3 - length).map_err(de::Error::custom)?;
        }
        Ok(Value::Object(entries.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_beyond_64_bits_keeps_its_digits() {
        let text = r#"["\\", "\" 18446744073709551616", 18446744073709551616, -9223372036854775809, -1, 1e30, true]"#;
        let expected = serde_json::json!([
            "\\",
            "\" 18446744073709551616",
            "18446744073709551616",
            "-9223372036854775809",
            -1,
            1e30,
            true
        ]);
        assert_eq!(
            parse(text, |cause| Error::failed(cause.to_string())).unwrap(),
            expected
        );
    }

    #[test]
    fn it_reads_what_serde_json_reads() {
        let deep = "[".repeat(limits::JSON_NESTING + 1) + &"]".repeat(limits::JSON_NESTING + 1);
        let mixed = r#" {"b": [1, -2, 1.5, 1e30, 18446744073709551615], "a": {"é\n": null}, "b": [true, {}]} "#;
        for text in [
            mixed,
            "\"\\ud83d\"",
            "[1,]",
            "1 2",
            "",
            &deep,
            &deep[1..deep.len() - 1],
        ] {
            let ours = parse(text, |cause| Error::failed(cause.to_string()));
            assert_eq!(
                ours.map(|value| value.to_string())
                    .map_err(|error| error.message),
                text.parse::<Value>()
                    .map(|value| value.to_string())
                    .map_err(|cause| cause.to_string())
            );
        }
    }
}
