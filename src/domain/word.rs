//! Enums whose values are words, spelt the same in YAML, JSON, SQL and on the command line.

use super::suggest;
use crate::error::{Error, Result};

pub trait Word: Copy + 'static {
    const ALL: &'static [Self];

    fn as_str(self) -> &'static str;

    fn spellings() -> impl Iterator<Item = &'static str> + Clone {
        Self::ALL.iter().map(|word| word.as_str())
    }

    /// Ignores case, and takes `-` and `_` for each other.
    fn parse(text: &str) -> Result<Self> {
        if let Some(word) = Self::ALL.iter().find(|word| word.as_str() == text) {
            return Ok(*word);
        }
        let spellings: Vec<&str> = Self::spellings().collect();
        Ok(Self::ALL[position_of(text, &spellings)?])
    }
}

fn position_of(text: &str, spellings: &[&str]) -> Result<usize> {
    let plain = |text: &str| text.trim().to_lowercase().replace('_', "-");
    if let Some(position) = spellings
        .iter()
        .position(|spelling| plain(spelling) == plain(text))
    {
        return Ok(position);
    }
    let choices = spellings.join(", ");
    Err(Error::usage(format!("`{text}` is not one of {choices}"))
        .maybe_hint(suggest::did_you_mean(text, spellings.iter().copied())))
}

/// Declares a `Word` enum with its `Display`, `FromStr` and serde forms.
macro_rules! words {
    ($(#[$outer:meta])* $visibility:vis enum $name:ident { $($(#[$inner:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$outer])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $visibility enum $name { $($(#[$inner])* #[serde(rename = $text)] $variant,)+ }

        impl $crate::domain::Word for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)+];

            fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::domain::Word::as_str(*self))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::error::Error;

            fn from_str(text: &str) -> $crate::error::Result<Self> {
                $crate::domain::Word::parse(text)
            }
        }
    };
}
pub(crate) use words;
