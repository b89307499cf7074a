//! A cursor into a document. Reading a wrong value notes a problem and returns `None`, so that reading goes on and
//! finds the rest.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use super::ReadingNotes;
use super::fields::{self, FieldInfo};
use crate::domain::{Severity, Word, input, suggest};
use crate::error::{Error, Result};
use crate::yaml::{Node, UnlocatedProblem, YamlPlace};

/// What Task and Dagu call some fields, and the fields that do that job here.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("cmd", "script"),
    ("cmds", "script"),
    ("continueOn", "on_failure"),
    ("defer", "finally"),
    ("depends", "needs"),
    ("desc", "description"),
    ("dir", "cwd"),
    ("for", "for_each"),
    ("handlerOn", "finally"),
    ("ignore_error", "on_failure"),
    ("msg", "message"),
    ("retryPolicy", "retry"),
    ("schedule", "cron"),
    ("sh", "script"),
    ("status", "up_to_date"),
    ("task", "tool"),
    ("workingDir", "cwd"),
];

#[derive(Clone)]
pub struct Field<'a> {
    pub node: &'a Node,
    pub place: YamlPlace,
    notes: &'a RefCell<ReadingNotes>,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, notes: &'a RefCell<ReadingNotes>) -> Self {
        Self {
            node,
            place: YamlPlace::default(),
            notes,
        }
    }

    pub fn notes(&self) -> RefMut<'a, ReadingNotes> {
        self.notes.borrow_mut()
    }

    pub fn note(&self, place: YamlPlace, severity: Severity, error: Error) {
        self.notes().findings.push(UnlocatedProblem {
            place,
            severity,
            error,
        });
    }

    /// Notes an error at the value, under its field's name.
    pub fn fail(&self, error: Error) {
        self.note(self.place.clone(), Severity::Error, self.named(error));
    }

    pub fn warn(&self, error: Error) {
        self.note(self.place.clone(), Severity::Warning, self.named(error));
    }

    /// Notes an error about the key itself.
    pub fn reject(&self, error: Error) {
        self.note(self.place.at_key(), Severity::Error, error);
    }

    fn named(&self, error: Error) -> Error {
        match self.place.field() {
            Some(name) => error.within(name),
            None => error,
        }
    }

    /// Returns the value, or notes the error here and returns `None`.
    pub fn report<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.fail(error)).ok()
    }

    fn fail_type(&self, wanted: &str, hint: &str) {
        let message = format!("expected {wanted}, found {}", self.node.kind());
        self.fail(Error::broken(message).hint(hint));
    }

    /// The value under `key`. A key that is present with no value counts as absent.
    pub fn get(&self, key: &str) -> Option<Self> {
        let node = self.node.get(key).filter(|node| **node != Node::Null)?;
        Some(Self {
            node,
            place: self.place.key(key),
            notes: self.notes,
        })
    }

    pub fn has(&self, key: &str) -> bool {
        self.node.get(key).is_some_and(|node| *node != Node::Null)
    }

    /// Like `get`, but notes an error if the key is absent. The hint shows `example` as its value.
    pub fn require(&self, key: &str, example: &str) -> Option<Self> {
        let Node::Map(entries) = self.node else {
            return None;
        };
        // A misspelling of the key has been reported already, with the fix.
        let is_misspelt = || {
            entries
                .iter()
                .any(|(name, _)| name != key && suggest::closest(name, [key]).is_some())
        };
        let field = self.get(key);
        if field.is_none() && !is_misspelt() {
            self.fail(
                Error::broken(format!("`{key}` is missing"))
                    .hint(format!("add a line like `{key}: {example}`")),
            );
        }
        field
    }

    /// Returns the main field `key` of a map that may also be written as just that field's value.
    pub fn short_for(&self, key: &str, known: &[FieldInfo], example: &str) -> Option<Self> {
        if self.node.text().is_some() {
            return Some(self.clone());
        }
        self.allow_only(&fields::names(known));
        self.require(key, example)
    }

    /// Whether this is a map. Notes an error if it is not.
    pub fn is_map(&self) -> bool {
        let is_map = matches!(self.node, Node::Map(_));
        if !is_map {
            self.fail_type("a map", "write `key: value` lines");
        }
        is_map
    }

    /// The entries of a map. Notes an error if this is not a map.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let Node::Map(entries) = self.node else {
            self.fail_type("a map", "write `key: value` lines");
            return Vec::new();
        };
        let entry = |(key, node): &'a (String, Node)| {
            (
                key.as_str(),
                Self {
                    node,
                    place: self.place.key(key),
                    notes: self.notes,
                },
            )
        };
        entries.iter().map(entry).collect()
    }

    /// The entries of the map under `key`. There are none if the key is absent.
    pub fn entries_of(&self, key: &str) -> Vec<(&'a str, Self)> {
        match self.get(key) {
            Some(field) => field.entries(),
            None => Vec::new(),
        }
    }

    /// Refuses any other key. Keys that start with `x-` are free, as a home for anchors.
    pub fn allow_only(&self, known: &[&str]) {
        for (key, field) in self.entries() {
            if known.contains(&key) || key.starts_with("x-") {
                continue;
            }
            let meant = OTHER_NAMES
                .iter()
                .find(|(other, ours)| *other == key && known.contains(ours));
            let hint =
                suggest::did_you_mean(meant.map_or(key, |(_, ours)| ours), known.iter().copied());
            let hint = hint.unwrap_or_else(|| format!("the fields here are {}", known.join(", ")));
            field.reject(Error::broken(format!("unknown field `{key}`")).hint(hint));
        }
    }

    /// The values of the map under `key`.
    pub fn map_of<T>(
        &self,
        key: &str,
        read: impl Fn(&str, &Self) -> Option<T>,
    ) -> BTreeMap<String, T> {
        self.entries_of(key)
            .iter()
            .filter_map(|(name, field)| Some(((*name).to_owned(), read(name, field)?)))
            .collect()
    }

    /// The items of a list. A lone value counts as a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Node::List(items) = self.node else {
            return vec![self.clone()];
        };
        items
            .iter()
            .enumerate()
            .map(|(index, node)| Self {
                node,
                place: self.place.index(index),
                notes: self.notes,
            })
            .collect()
    }

    /// The values of the list under `key`.
    pub fn list_of<T>(&self, key: &str, read: impl FnMut(&Self) -> Option<T>) -> Vec<T> {
        self.get(key)
            .map(|field| field.items())
            .unwrap_or_default()
            .iter()
            .filter_map(read)
            .collect()
    }

    pub fn text(&self) -> Option<String> {
        let text = self.node.text();
        if text.is_none() {
            self.fail_type("text", "put quotes round the value");
        }
        text.map(str::to_owned)
    }

    pub fn text_of(&self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Option<T> {
        self.report(parse(&self.text()?))
    }

    pub fn parsed_of<T: std::str::FromStr<Err = Error>>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse(str::parse)
    }

    pub fn word_of<T: Word + Default>(&self, key: &str) -> T {
        self.get(key)
            .and_then(|field| field.parse(T::parse))
            .unwrap_or_default()
    }

    pub fn boolean_of(&self, key: &str) -> Option<bool> {
        self.get(key)?.parse(|text| {
            input::boolean(text).ok_or_else(|| {
                Error::broken(format!("`{text}` is not a boolean")).hint("write true or false")
            })
        })
    }

    pub fn number<T>(&self, range: std::ops::RangeInclusive<T>) -> Option<T>
    where
        T: std::str::FromStr + PartialOrd + std::fmt::Display,
    {
        self.parse(|text| match text.trim().replace('_', "").parse::<T>() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => {
                let hint = format!(
                    "write a whole number from {} to {}",
                    range.start(),
                    range.end()
                );
                Err(Error::broken(format!("`{text}` is not allowed here")).hint(hint))
            }
        })
    }

    pub fn variable_name(&self) -> Option<String> {
        self.parse(|name| {
            check_identifier(name)?;
            Ok(name.to_owned())
        })
    }
}

/// Checks a name that must work in the environment, in SQL and in templates.
pub fn check_identifier(name: &str) -> Result<()> {
    let is_identifier = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name
            .bytes()
            .next()
            .is_some_and(|first| !first.is_ascii_digit());
    if is_identifier {
        return Ok(());
    }
    Err(Error::broken(format!("`{name}` is not a valid name here"))
        .hint("use letters, digits and `_`, starting with a letter"))
}
