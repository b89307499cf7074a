//! What a list of steps holds of its outputs: those that a template reads, up to a limit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::domain::{Expression, Object, Template, TemplateValue, Variables};
use crate::error::{Error, Result};
use crate::limits;

/// The steps of one list whose outputs some templates read.
#[derive(Default)]
pub struct Reads {
    ids: BTreeSet<String>,
    /// They use the list as a whole.
    is_all: bool,
}

impl Reads {
    pub fn all() -> Self {
        Self { is_all: true, ..Self::default() }
    }

    pub fn of_expression(list: &str, expression: Option<&Expression>) -> Self {
        let mut reads = Self::default();
        expression.into_iter().for_each(|expression| reads.add(list, expression.names()));
        reads
    }

    pub fn of_value(list: &str, value: Option<&TemplateValue>) -> Self {
        let (mut reads, mut waiting) = (Self::default(), Vec::from_iter(value.map(TemplateValue::source)));
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) if text.contains(list) => reads.add(list, Template::new(text).names()),
                Value::Array(items) => waiting.extend(items),
                Value::Object(entries) => waiting.extend(entries.values()),
                _ => {}
            }
        }
        reads
    }

    pub fn extend(&mut self, other: &Self) {
        self.ids.extend(other.ids.iter().cloned());
        self.is_all |= other.is_all;
    }

    pub fn includes(&self, id: &str) -> bool {
        self.is_all || self.ids.contains(id)
    }

    fn add(&mut self, list: &str, names: Result<BTreeSet<String>>) {
        self.is_all |= names.is_err();
        for name in names.unwrap_or_default() {
            let mut parts = name.split('.');
            match (parts.next() == Some(list), parts.next()) {
                (true, Some(id)) => _ = self.ids.insert(id.to_owned()),
                (true, None) => self.is_all = true,
                (false, _) => {}
            }
        }
    }
}

#[derive(Default)]
pub struct Outputs {
    /// By id. A step that did not run gave `none`.
    values: Object,
    /// Why each of the others cannot be used. That is an error only where it is read.
    unusable: BTreeMap<String, Error>,
    weight: usize,
}

impl Outputs {
    pub fn whole(self) -> Result<Object> {
        self.unusable.into_iter().next().map_or(Ok(self.values), |(id, why)| Err(why.within(id)))
    }

    pub fn insert(&mut self, id: &str, output: Result<Value>) {
        match output {
            Ok(value) => _ = self.values.insert(id.to_owned(), value),
            Err(why) => _ = self.unusable.insert(id.to_owned(), why),
        }
    }

    /// Counts a value that is about to be held. There is always room for one.
    pub fn make_room(&mut self, value: &Value) -> Result<()> {
        let weight = self.weight + weight_of(value);
        if self.weight > 0 && weight > limits::HELD_OUTPUT_BYTES {
            let limit = limits::in_words(limits::HELD_OUTPUT_BYTES);
            return Err(Error::failed(format!(
                "the steps' outputs are together larger than the limit of {limit}"
            ))
            .hint("write them to files and pass on the paths"));
        }
        self.weight = weight;
        Ok(())
    }

    /// `variables`, and under the name `list` the outputs that are read.
    pub fn shown(&self, list: &str, reads: &Reads, variables: &Variables) -> Variables {
        if reads.is_all {
            return variables.with(list, &self.values);
        }
        let read = reads.ids.iter().filter_map(|id| self.values.get_key_value(id));
        variables.with(list, &read.collect::<BTreeMap<_, _>>())
    }

    /// Evaluates templates that have these `reads`.
    pub fn using<T>(&self, reads: &Reads, evaluate: impl FnOnce() -> Result<T>) -> Result<T> {
        let explain = |(id, why): (&String, &Error)| why.clone().within(id);
        if let Some(unusable) = self.unusable.iter().find(|(id, _)| reads.ids.contains(*id)) {
            return Err(explain(unusable));
        }
        evaluate().map_err(|error| self.unusable.iter().find(|_| reads.is_all).map_or(error, explain))
    }
}

/// About the memory that it takes.
fn weight_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight_of).sum(),
            Value::Object(entries) => entries.iter().map(|(key, entry)| key.len() + weight_of(entry)).sum(),
            _ => 0,
        }
}
