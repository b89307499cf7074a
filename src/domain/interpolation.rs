//! `$NAME` and `${NAME}` in the values of a dotenv file, as Compose fills them in.

use crate::error::{Error, Result};
use crate::limits;

/// Gives a variable's value, if it is set.
type Lookup<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>>;

/// Replaces each variable in `text` with its value. An error never quotes `text`, which may be a secret.
pub fn fill(text: &str, lookup: Lookup) -> Result<String> {
    fill_at(text, lookup, 0)
}

/// Whether `text` has a `${` that is not escaped.
pub fn has_braces(text: &str) -> bool {
    text.replace("$$", "").contains("${")
}

fn fill_at(text: &str, lookup: Lookup, depth: usize) -> Result<String> {
    if depth > limits::NESTING {
        return Err(Error::broken("its `${…}` are nested too deeply"));
    }
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        filled += before;
        let name = name_at(after);
        if let Some(inside) = after.strip_prefix('{') {
            let end = closing_brace(inside).ok_or_else(malformed)?;
            filled += &braced(&inside[..end], lookup, depth)?;
            rest = &inside[end + 1..];
        } else if name.is_empty() {
            filled.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        } else {
            filled += &lookup(name)?.unwrap_or_default();
            rest = &after[name.len()..];
        }
        if filled.len() > limits::ENVIRONMENT_VALUE_BYTES {
            return Err(Error::broken("it would be longer than a variable can be"));
        }
    }
    Ok(filled + rest)
}

fn name_at(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return "";
    }
    let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    &text[..end.unwrap_or(text.len())]
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    for (index, letter) in text.char_indices() {
        match letter {
            '{' => open += 1,
            '}' if open == 0 => return Some(index),
            '}' => open -= 1,
            _ => {}
        }
    }
    None
}

/// The value of `${inside}`, which may have a default (`-`), an alternative (`+`) or a demand (`?`).
fn braced(inside: &str, lookup: Lookup, depth: usize) -> Result<String> {
    let name = name_at(inside);
    if name.is_empty() {
        return Err(malformed());
    }
    let mut value = lookup(name)?;
    let mut rest = &inside[name.len()..];
    if rest.is_empty() {
        return Ok(value.unwrap_or_default());
    }
    // With a colon, an empty value counts as none.
    if let Some(after) = rest.strip_prefix(':') {
        value.take_if(|value| value.is_empty());
        rest = after;
    }
    match (rest.split_at_checked(1), value) {
        (Some(("-" | "?", _)), Some(value)) => Ok(value),
        (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => {
            fill_at(other, lookup, depth + 1)
        }
        (Some(("+", _)), None) => Ok(String::new()),
        (Some(("?", "")), None) => Err(Error::broken(format!("{name} is not set"))),
        (Some(("?", why)), None) => Err(Error::broken(format!("{name} is not set: {why}"))),
        _ => Err(malformed()),
    }
}

fn malformed() -> Error {
    Error::broken("it has a `${` that cannot be filled in")
        .hint("write ${NAME} or ${NAME:-default}; single quotes keep a value as it is")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> Result<String> {
        fill(text, &mut |name| {
            Ok(match name {
                "A" => Some("$a".into()),
                "EMPTY" => Some(String::new()),
                _ => None,
            })
        })
    }

    #[test]
    fn every_form_is_filled_in_once() {
        for (text, expected) in [
            ("$A/${A}x$AB", "$a/$ax"),
            ("$$A $1 $é $", "$A $1 $é $"),
            ("${EMPTY:-x}|${EMPTY-x}|${NO-x}|${A:-x}", "x||x|$a"),
            ("${EMPTY:+x}|${EMPTY+x}|${NO+x}|${A:+x}", "|x||x"),
            ("${NO:-${NO:-${A}}}!", "$a!"),
            ("${A:?why}${EMPTY?why}", "$a"),
        ] {
            assert_eq!(filled(text).unwrap(), expected, "{text}");
        }
        let error = filled("${EMPTY:?set it}").unwrap_err();
        assert_eq!(error.message, "EMPTY is not set: set it");
        for text in ["${A", "${}", "${A/b/c}", "${A:}", "${Aé}"] {
            assert_eq!(filled(text).unwrap_err().message, malformed().message);
        }
    }
}
