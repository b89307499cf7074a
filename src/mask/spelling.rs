//! The ways in which programs write a text when they put it in JSON or in a URL.

use std::fmt::Write;

use serde_json::Value;

use crate::limits;

/// What each writer of JSON escapes beyond what it must: nothing, PHP's, Go's, Jinja's, Gson's and .NET's.
const ALSO_ESCAPED_IN_JSON: [&str; 6] = ["", "/", "<>&", "<>&'", "<>&'=", "<>&'+`"];

/// The punctuation that each URL encoder leaves as it is: Python's two, JavaScript's two, a form, PHP's
/// form, and a parsed URL's path, query and password.
const KEPT_IN_URLS: [&str; 9] = [
    "-._~",
    "-._~/",
    "-._~!*'()",
    "-._~!*'();/?:@&=+$,#",
    "-._*",
    "-._",
    "-._~!*'();/:@&=+$,%[]|^\\",
    "-._~!*();/?:@&=+$,%[]|^\\`{}",
    "-._~!*'()&+$,%",
];

/// Returns every spelling of `value`. A sealed value names a spelling by its index in this list, so the order must not change.
///
/// The list ends with each long line of the value, since a key of many lines is often printed indented or with a prefix.
pub fn all(value: &str) -> Vec<String> {
    let mut spellings = vec![value.to_owned()];
    if value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    {
        return spellings;
    }
    for is_upper in [false, true] {
        for also in ALSO_ESCAPED_IN_JSON {
            for is_ascii in [false, true] {
                spellings.push(in_json(value, also, is_ascii, is_upper));
            }
        }
        for kept in KEPT_IN_URLS {
            let encoded = in_url(value, kept, is_upper);
            spellings.extend([encoded.replace("%20", "+"), encoded]);
        }
    }
    spellings.push(json_escaped(&json_escaped(value)));
    let lines = value
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= limits::SHORTEST_SECRET_LINE);
    spellings.extend(lines.map(String::from));
    spellings
}

/// Returns `text` as it stands between the quotes of a JSON string.
pub fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Whether `text` could hold `value` or a line of it, however spelt: no spelling changes a run of letters and digits.
pub fn may_hold(text: &[u8], value: &str) -> bool {
    let holds_word = |word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    value.lines().any(|line| {
        line.split(|letter: char| !letter.is_ascii_alphanumeric())
            .all(holds_word)
    })
}

/// `also` lists further characters to escape, `is_ascii` escapes all that are not ASCII, and `is_upper` is for hex digits.
fn in_json(value: &str, also: &str, is_ascii: bool, is_upper: bool) -> String {
    let mut spelt = String::new();
    for letter in json_escaped(value).chars() {
        if letter == '/' && also.contains('/') {
            spelt.push_str("\\/");
        } else if also.contains(letter) || (is_ascii && !letter.is_ascii()) {
            for unit in letter.encode_utf16(&mut [0; 2]) {
                let _ = if is_upper {
                    write!(spelt, "\\u{unit:04X}")
                } else {
                    write!(spelt, "\\u{unit:04x}")
                };
            }
        } else {
            spelt.push(letter);
        }
    }
    spelt
}

/// Percent-encodes all but letters, digits and the characters in `kept`.
fn in_url(value: &str, kept: &str, is_upper: bool) -> String {
    let mut spelt = String::new();
    for byte in value.bytes() {
        let _ = match byte {
            _ if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) => {
                spelt.write_char(byte.into())
            }
            _ if is_upper => write!(spelt, "%{byte:02X}"),
            _ => write!(spelt, "%{byte:02x}"),
        };
    }
    spelt
}
