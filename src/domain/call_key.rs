//! A call's position in its caller: unique within one attempt, and the same when the attempt is resumed or retried.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::StepList;
use crate::error::Error;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CallKey {
    /// `steps:send`, or `steps:send[2]` for an item of its `for_each`.
    Step {
        list: StepList,
        id: String,
        item: Option<usize>,
    },
    /// `turn:3.1`, the first call in a model's third reply.
    Turn { reply: usize, number: usize },
    /// `fallback`, the tool that stood in for a model.
    Fallback,
}

impl CallKey {
    pub fn step(list: StepList, id: &str, item: Option<usize>) -> Self {
        let id = id.to_owned();
        Self::Step { list, id, item }
    }

    /// The key that all the items of a step share.
    pub fn without_item(mut self) -> Self {
        if let Self::Step { item, .. } = &mut self {
            *item = None;
        }
        self
    }

    pub fn list(&self) -> Option<StepList> {
        match self {
            Self::Step { list, .. } => Some(*list),
            _ => None,
        }
    }

    /// The step's id and the item's index, for a call that is in `wanted`.
    pub fn place_in(&self, wanted: StepList) -> Option<(&str, Option<usize>)> {
        match self {
            Self::Step { list, id, item } if *list == wanted => Some((id, *item)),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if text == "fallback" {
            return Some(Self::Fallback);
        }
        let (kind, place) = text.split_once(':')?;
        if kind == "turn" {
            let (reply, number) = place.split_once('.')?;
            return Some(Self::Turn {
                reply: reply.parse().ok()?,
                number: number.parse().ok()?,
            });
        }
        let list = kind.parse().ok()?;
        let Some((id, index)) = place.split_once('[') else {
            return Some(Self::step(list, place, None));
        };
        let index = index.strip_suffix(']')?.parse().ok()?;
        Some(Self::step(list, id, Some(index)))
    }
}

impl Display for CallKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { list, id, item } => match item {
                Some(index) => write!(f, "{list}:{id}[{index}]"),
                None => write!(f, "{list}:{id}"),
            },
            Self::Turn { reply, number } => write!(f, "turn:{reply}.{number}"),
            Self::Fallback => f.write_str("fallback"),
        }
    }
}

impl FromStr for CallKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| Error::storage(format!("`{text}` is no call's key")))
    }
}

impl Serialize for CallKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_back_as_it_was_written() {
        let turn = CallKey::Turn {
            reply: 3,
            number: 1,
        };
        for (key, text) in [
            (CallKey::step(StepList::Deps, "setup", None), "deps:setup"),
            (CallKey::step(StepList::Steps, "a", Some(12)), "steps:a[12]"),
            (turn, "turn:3.1"),
            (CallKey::Fallback, "fallback"),
        ] {
            assert_eq!(key.to_string(), text);
            assert_eq!(text.parse::<CallKey>().unwrap(), key);
        }
        assert!("steps:a[x]".parse::<CallKey>().is_err());
    }
}
