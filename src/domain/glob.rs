//! The syntax of the globs in `sources`, `generates` and `watch`, which is that of bash with `globstar`.
//!
//! globset is not used, as it drops an empty alternative, lets a wildcard match a leading dot, takes `?` for one byte,
//! and cannot say whether a folder may hold a match.

mod braces;

use std::ffi::OsStr;

use crate::error::{Error, Result};
use crate::limits;

/// One alternative of a glob.
#[derive(Debug)]
pub struct Pattern {
    /// The leading names that have no wildcard, as a path.
    pub base: String,
    pub rest: Vec<GlobSegment>,
    /// The glob has a wildcard and ends in a slash, so it matches only folders.
    pub is_for_folders: bool,
}

/// What stands between two slashes.
#[derive(Debug)]
pub enum GlobSegment {
    Name(std::ffi::OsString),
    Wildcard(Wildcard),
    /// `**`, for any number of folders. It is never the last.
    AnyDepth,
}

#[derive(Debug)]
pub struct Wildcard {
    written: String,
    tokens: Vec<WildcardToken>,
}

#[derive(Debug)]
enum WildcardToken {
    Letter(char),
    AnyLetter,
    AnyText,
    Set {
        is_negated: bool,
        members: Vec<SetMember>,
    },
}

#[derive(Debug)]
enum SetMember {
    Range(char, char),
    Class(fn(char) -> bool),
}

/// Expands the braces of a glob, and parses each alternative.
pub fn parse(written: &str) -> Result<Vec<Pattern>> {
    if written.len() > limits::GLOB_BYTES {
        let limit = limits::in_words(limits::GLOB_BYTES);
        return Err(Error::broken(format!("a glob is longer than {limit}")));
    }
    let alternatives = braces::expand(written)?;
    alternatives
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| Pattern::parse(text))
        .collect()
}

/// Checks a glob in a definition. A shell reads an unclosed bracket as an ordinary character, but here it is a likely
/// typo.
pub fn check(written: &str) -> Result<()> {
    parse(written)?;
    let mut open_braces = 0_usize;
    let mut rest = written;
    while let Some(letter) = take_letter(&mut rest) {
        match letter {
            '\\' => _ = take_letter(&mut rest),
            '{' => open_braces += 1,
            '}' => open_braces = open_braces.saturating_sub(1),
            '[' => match read_set(rest) {
                Some((_, after)) => rest = after,
                None => return Err(Error::broken("its `[` is never closed")),
            },
            _ => {}
        }
    }
    if open_braces > 0 {
        return Err(Error::broken("its `{` is never closed"));
    }
    Ok(())
}

impl Pattern {
    pub fn literal(path: &str) -> Self {
        Self {
            base: path.to_owned(),
            rest: Vec::new(),
            is_for_folders: false,
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let mut pattern = Self::literal(if text.starts_with('/') { "/" } else { "" });
        for name in text.split('/').filter(|name| !["", "."].contains(name)) {
            match GlobSegment::parse(name) {
                GlobSegment::Name(name) if pattern.rest.is_empty() => {
                    pattern.base += &name.to_string_lossy();
                    pattern.base.push('/');
                }
                GlobSegment::Name(name) if name == ".." => {
                    return Err(Error::broken(format!("`{text}` has `..` after a wildcard")));
                }
                segment => pattern.rest.push(segment),
            }
        }
        if matches!(pattern.rest.last(), Some(GlobSegment::AnyDepth)) {
            pattern.rest.push(GlobSegment::parse("*"));
        }
        pattern.is_for_folders = text.ends_with('/') && !pattern.rest.is_empty();
        Ok(pattern)
    }
}

impl GlobSegment {
    fn parse(written: &str) -> Self {
        if written == "**" {
            return Self::AnyDepth;
        }
        let mut tokens = Vec::new();
        let mut rest = written;
        while let Some(letter) = take_letter(&mut rest) {
            tokens.push(match letter {
                '*' => WildcardToken::AnyText,
                '?' => WildcardToken::AnyLetter,
                '\\' => WildcardToken::Letter(take_letter(&mut rest).unwrap_or('\\')),
                '[' => match read_set(rest) {
                    Some((set, after)) => {
                        rest = after;
                        set
                    }
                    None => WildcardToken::Letter('['),
                },
                _ => WildcardToken::Letter(letter),
            });
        }
        let letters = tokens.iter().map(|token| match token {
            WildcardToken::Letter(letter) => Some(*letter),
            _ => None,
        });
        match letters.collect::<Option<String>>() {
            Some(name) => Self::Name(name.into()),
            None => Self::Wildcard(Wildcard {
                written: written.to_owned(),
                tokens,
            }),
        }
    }

    pub fn matches(&self, name: &OsStr) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Wildcard(wildcard) => wildcard.matches(&name.to_string_lossy()),
            Self::AnyDepth => !name.as_encoded_bytes().starts_with(b"."),
        }
    }
}

impl Wildcard {
    fn matches(&self, name: &str) -> bool {
        // A shell passes on a word that matches nothing, so `[id].tsx` names the file that is called so.
        if name == self.written {
            return true;
        }
        if name.starts_with('.') && !matches!(self.tokens[0], WildcardToken::Letter('.')) {
            return false;
        }
        let mut tokens = &self.tokens[..];
        let mut rest = name;
        // The tokens after the latest `*`, and the text that it has not yet taken.
        let mut after_star = None;
        loop {
            match tokens {
                [] if rest.is_empty() => return true,
                [WildcardToken::AnyText, later @ ..] => {
                    tokens = later;
                    after_star = Some((tokens, rest));
                }
                [token, later @ ..]
                    if take_letter(&mut rest).is_some_and(|letter| token.takes(letter)) =>
                {
                    tokens = later;
                }
                _ => {
                    let Some((later, untaken)) = &mut after_star else {
                        return false;
                    };
                    if take_letter(untaken).is_none() {
                        return false;
                    }
                    tokens = later;
                    rest = untaken;
                }
            }
        }
    }
}

impl WildcardToken {
    fn takes(&self, letter: char) -> bool {
        match self {
            Self::Letter(own) => *own == letter,
            Self::AnyLetter | Self::AnyText => true,
            Self::Set {
                is_negated,
                members,
            } => {
                let is_member = members.iter().any(|member| match member {
                    SetMember::Range(first, last) => (*first..=*last).contains(&letter),
                    SetMember::Class(has) => has(letter),
                });
                is_member != *is_negated
            }
        }
    }
}

fn take_letter(text: &mut &str) -> Option<char> {
    let mut letters = text.chars();
    let letter = letters.next()?;
    *text = letters.as_str();
    Some(letter)
}

/// Reads what follows a `[`, and gives the text after its `]`.
fn read_set(text: &str) -> Option<(WildcardToken, &str)> {
    let negated = text.strip_prefix(['!', '^']);
    let mut rest = negated.unwrap_or(text);
    let mut members = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix(']')
            && !members.is_empty()
        {
            let is_negated = negated.is_some();
            let set = WildcardToken::Set {
                is_negated,
                members,
            };
            return Some((set, after));
        }
        if let Some((name, after)) = rest
            .strip_prefix("[:")
            .and_then(|inside| inside.split_once(":]"))
        {
            members.push(SetMember::Class(class(name)));
            rest = after;
            continue;
        }
        let first = take_member(&mut rest)?;
        let mut last = first;
        if let Some(after) = rest.strip_prefix('-')
            && !after.starts_with(']')
        {
            rest = after;
            last = take_member(&mut rest)?;
        }
        members.push(SetMember::Range(first, last));
    }
}

fn take_member(text: &mut &str) -> Option<char> {
    match take_letter(text)? {
        '\\' => take_letter(text),
        letter => Some(letter),
    }
}

fn class(name: &str) -> fn(char) -> bool {
    match name {
        "alnum" => char::is_alphanumeric,
        "alpha" => char::is_alphabetic,
        "ascii" => |letter| letter.is_ascii(),
        "blank" => |letter| letter == ' ' || letter == '\t',
        "cntrl" => char::is_control,
        "digit" => |letter| letter.is_ascii_digit(),
        "graph" => |letter| !letter.is_control() && !letter.is_whitespace(),
        "lower" => char::is_lowercase,
        "print" => |letter| !letter.is_control(),
        "punct" => |letter| letter.is_ascii_punctuation(),
        "space" => char::is_whitespace,
        "upper" => char::is_uppercase,
        "word" => |letter| letter.is_alphanumeric() || letter == '_',
        "xdigit" => |letter| letter.is_ascii_hexdigit(),
        _ => |_| false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_likely_typo_and_a_glob_beyond_the_limit_are_refused() {
        for (glob, message) in [
            ("src/[a-z.c", "`[` is never closed"),
            ("*.{c,h", "`{` is never closed"),
            ("*/../a", "`..` after a wildcard"),
            ("{1..99999999999}", "over 10000 alternatives"),
            (&"{a,b}".repeat(40), "over 10000 alternatives"),
            (&"[".repeat(100_000), "longer than 4 KiB"),
        ] {
            let error = check(glob).unwrap_err();
            assert!(error.message.contains(message), "{error}");
        }
        for glob in [r"a\[", "[{]", "[]]", "*.js{,x}", "../*"] {
            check(glob).unwrap();
        }
    }
}
