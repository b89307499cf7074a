//! The names of tools and triggers, and globs of such names.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_LENGTH: usize = 128;

/// A tool's or trigger's name: kebab-case, with optional namespaces (`git.status`). Safe as a file name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Accepts `_` for `-`, and `:` for `.`.
    pub fn parse(text: &str) -> Result<Self> {
        let name = respelt(text);
        let is_word = |word: &str| {
            !word.is_empty()
                && word
                    .bytes()
                    .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
        };
        if name.len() <= MAX_LENGTH && name.split(['.', '-']).all(is_word) {
            return Ok(Self(name));
        }
        let hint = match Self::from_words(text) {
            Some(name) => format!("names are kebab-case, such as `{name}`"),
            None => "names are kebab-case, such as `count-words` or `git.status`".into(),
        };
        Err(Error::usage(format!("`{text}` is not a valid name")).hint(hint))
    }

    /// The nearest name to free text: `getFileInfo` and `Get file info!` give `get-file-info`.
    pub fn from_words(text: &str) -> Option<Self> {
        let mut name = String::new();
        let mut previous = ' ';
        for letter in text.chars() {
            if letter.is_ascii_alphanumeric() && name.len() + 1 < MAX_LENGTH {
                let starts_word = !previous.is_ascii_alphanumeric()
                    || (previous.is_lowercase() && letter.is_uppercase());
                if starts_word && !name.is_empty() {
                    name.push('-');
                }
                name.push(letter.to_ascii_lowercase());
            }
            previous = letter;
        }
        (!name.is_empty()).then_some(Self(name))
    }

    /// The nearest name to a path: `Web`, `test_unit` give `web.test-unit`. A part with no letters is left out.
    pub fn from_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let word = |part| Self::from_words(&deunicode::deunicode(part)).map(|name| name.0);
        let words: Vec<String> = parts.into_iter().filter_map(word).collect();
        Self::parse(&words.join(".")).ok()
    }

    pub fn within(&self, namespace: &Self) -> Result<Self> {
        Self::parse(&format!("{namespace}.{self}"))
    }

    pub fn is_within(&self, namespace: &Self) -> bool {
        let rest = self.0.strip_prefix(&namespace.0);
        rest.is_some_and(|rest| rest.starts_with('.'))
    }

    /// The name of a part of this tool, such as an inline step. Where that would be too long, it is this name itself.
    pub fn below(&self, part: &str) -> Self {
        let name =
            Self::from_words(part).and_then(|part| Self::parse(&format!("{self}.{part}")).ok());
        name.unwrap_or_else(|| self.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.rsplit_once('.').map(|(namespace, _)| namespace)
    }
}

fn respelt(text: &str) -> String {
    text.replace('_', "-").replace(':', ".")
}

/// A name with `*` for any letters, such as `fs.*`. SQLite's GLOB reads it the same way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameGlob(String);

impl NameGlob {
    pub fn parse(text: &str) -> Result<Self> {
        if Name::parse(&text.replace('*', "x")).is_err() {
            return Err(Error::usage(format!("`{text}` is not a glob of names"))
                .hint("write a name with `*` for any letters, such as `fs.*`"));
        }
        Ok(Self(respelt(text)))
    }

    pub fn within(&self, namespace: &Name) -> Self {
        Self(format!("{namespace}.{}", self.0))
    }

    /// Whether some name in the namespace would match.
    pub fn may_match_within(&self, namespace: &Name) -> bool {
        let start = self.0.split('*').next().unwrap_or_default();
        let namespace = format!("{namespace}.");
        start.starts_with(&namespace) || namespace.starts_with(start)
    }

    pub fn matches(&self, name: &Name) -> bool {
        let mut pieces = self.0.split('*');
        let prefix = pieces.next().unwrap_or_default();
        let suffix = pieces.next_back().unwrap_or_default();
        let Some(mut rest) = name
            .0
            .strip_prefix(prefix)
            .and_then(|rest| rest.strip_suffix(suffix))
        else {
            return false;
        };
        for piece in pieces {
            match rest.split_once(piece) {
                Some((_, after)) => rest = after,
                None => return false,
            }
        }
        true
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}
