//! Holds the outputs of a list's steps: only those that a template reads, and up to a limit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::domain::{
    CommandAction, Expression, Object, Status, Step, StepList, Template, TemplateValue, Variables,
    Word,
};
use crate::error::{Error, Result};
use crate::limits;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{CallOutput, CallResult};

/// The name under which templates see how steps ended.
const STATUS: &str = "status";

/// The steps of one list whose outputs some templates read.
#[derive(Default)]
pub struct StepsRead {
    ids: BTreeSet<String>,
    /// The templates use the list as a whole.
    is_all: bool,
    /// The templates read `status`.
    statuses: bool,
}

impl StepsRead {
    pub fn all() -> Self {
        Self {
            is_all: true,
            ..Self::default()
        }
    }

    pub fn of_expression(list: StepList, expression: Option<&Expression>) -> Self {
        let mut reads = Self::default();
        if let Some(expression) = expression {
            reads.add(list, expression.names());
        }
        reads
    }

    pub fn of_value(list: StepList, value: Option<&TemplateValue>) -> Self {
        let mut reads = Self::default();
        let mut waiting = Vec::from_iter(value.map(TemplateValue::source));
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => reads.add_template(list, text),
                Value::Array(items) => waiting.extend(items),
                Value::Object(entries) => waiting.extend(entries.values()),
                _ => {}
            }
        }
        reads
    }

    pub fn of_command(list: StepList, command: Option<&CommandAction>) -> Self {
        let mut reads = Self::default();
        if let Some(command) = command {
            for template in command.templates() {
                reads.add_template(list, template.source());
            }
        }
        reads
    }

    pub fn extend(&mut self, other: &Self) {
        self.ids.extend(other.ids.iter().cloned());
        self.is_all |= other.is_all;
        self.statuses |= other.statuses;
    }

    pub fn includes(&self, id: &str) -> bool {
        self.is_all || self.ids.contains(id)
    }

    fn add_template(&mut self, list: StepList, text: &str) {
        if text.contains(list.as_str()) || text.contains(STATUS) {
            self.add(list, Template::new(text).names());
        }
    }

    fn add(&mut self, list: StepList, names: Result<BTreeSet<String>>) {
        self.is_all |= names.is_err();
        for name in names.unwrap_or_default() {
            let mut parts = name.split('.');
            match (parts.next().unwrap_or_default(), parts.next()) {
                (STATUS, _) => self.statuses = true,
                (first, _) if first != list.as_str() => {}
                (_, Some(id)) => {
                    self.ids.insert(id.to_owned());
                }
                (_, None) => self.is_all = true,
            }
        }
    }
}

/// The output of one step.
#[derive(Clone)]
pub struct StepOutput {
    pub output: CallOutput,
    /// What history shows in place of the output if that was cut.
    pub excerpt: Value,
    /// Whoever watches has seen all of the output, or there was nothing to see.
    pub was_shown: bool,
}

/// Collects one step's output, as its calls return in any order.
pub struct OutputCollector {
    is_list: bool,
    is_kept: bool,
    result: StepOutput,
}

impl OutputCollector {
    pub fn new(is_list: bool, is_kept: bool) -> Self {
        let output = CallOutput::Whole(if is_list {
            Value::Array(Vec::new())
        } else {
            Value::Null
        });
        let excerpt = "[… the items' outputs are too large to show together …]".into();
        Self {
            is_list,
            is_kept,
            result: StepOutput {
                output,
                excerpt,
                was_shown: false,
            },
        }
    }

    pub fn add(&mut self, position: usize, returned: CallResult, outputs: &mut Outputs) {
        let CallResult {
            run,
            output,
            was_shown,
            ..
        } = returned;
        let was_shown = was_shown || run.status() == Status::Skipped;
        match (&mut self.result.output, output) {
            _ if !self.is_kept => {}
            (_, output) if !self.is_list => {
                self.result = StepOutput {
                    output,
                    excerpt: run.output,
                    was_shown,
                }
            }
            (CallOutput::Whole(Value::Array(items)), CallOutput::Whole(value)) => {
                match outputs.make_room(&value) {
                    Ok(()) => {
                        self.result.was_shown =
                            was_shown && (items.is_empty() || self.result.was_shown);
                        items.resize(items.len().max(position + 1), Value::Null);
                        items[position] = without_last_newline(value);
                    }
                    Err(why) => self.result.output = CallOutput::Cut(why),
                }
            }
            (CallOutput::Whole(_), unusable) => self.result.output = unusable,
            _ => {}
        }
    }

    pub fn finish(self) -> StepOutput {
        self.result
    }
}

pub struct Outputs {
    /// The outputs by the steps' ids. A step that did not run gave `none`.
    values: Object,
    /// Why each other step's output cannot be used. That is an error only where it is read.
    unusable: BTreeMap<String, Error>,
    /// About how many bytes the outputs take.
    weight: usize,
    pub statuses: BTreeMap<String, Status>,
    /// False if a parameter named `status` hides the statuses.
    shows_statuses: bool,
}

impl Outputs {
    pub fn new(permit: &Permit) -> Self {
        Self {
            values: Object::new(),
            unusable: BTreeMap::new(),
            weight: 0,
            statuses: BTreeMap::new(),
            shows_statuses: !permit.has_parameter(STATUS),
        }
    }

    pub fn usable(&self) -> &Object {
        &self.values
    }

    pub fn whole(self) -> Result<Object> {
        match self.unusable.into_iter().next() {
            Some((id, why)) => Err(why.within(id)),
            None => Ok(self.values),
        }
    }

    /// Holds a step's output. The items of a `for_each` were counted against the limit as they came.
    pub fn keep(&mut self, step: &Step, output: CallOutput) {
        let output = output.into_value().and_then(|value| match step.for_each {
            Some(_) => Ok(value),
            None => self.make_room(&value).map(|()| without_last_newline(value)),
        });
        match output {
            Ok(value) => {
                self.values.insert(step.id.clone(), value);
            }
            Err(why) => {
                self.unusable.insert(step.id.clone(), why);
            }
        }
    }

    /// Counts a value that is about to be held. There is always room for one.
    fn make_room(&mut self, value: &Value) -> Result<()> {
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

    /// Adds to `variables` what `reads` names of the outputs. The list as a whole holds only the `awaited` steps, since
    /// others may or may not have ended.
    pub fn shown(
        &self,
        list: StepList,
        reads: &StepsRead,
        awaited: &mut dyn Iterator<Item = &str>,
        variables: &Variables,
    ) -> Variables {
        let ids: Vec<&str> = if reads.is_all {
            awaited.collect()
        } else {
            reads.ids.iter().map(String::as_str).collect()
        };
        let mut variables = variables.with(
            list.as_str(),
            &InOrder(
                ids.iter()
                    .filter_map(|id| self.values.get_key_value(*id))
                    .collect(),
            ),
        );
        if reads.statuses && self.shows_statuses {
            variables.set(STATUS, &self.statuses);
        }
        variables
    }

    /// Evaluates templates that have these `reads`, and fails with the reason if one of those outputs cannot be used.
    pub fn using<T>(&self, reads: &StepsRead, evaluate: impl FnOnce() -> Result<T>) -> Result<T> {
        let explain = |(id, why): (&String, &Error)| why.clone().within(id);
        if let Some(unusable) = self.unusable.iter().find(|(id, _)| reads.ids.contains(*id)) {
            return Err(explain(unusable));
        }
        evaluate().map_err(|error| match self.unusable.first_key_value() {
            Some(unusable) if reads.is_all => explain(unusable),
            _ => error,
        })
    }
}

/// About how many bytes of memory `value` takes.
fn weight_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight_of).sum(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, entry)| key.len() + weight_of(entry))
                .sum(),
            _ => 0,
        }
}

/// A map that keeps the steps' order, and copies no output.
struct InOrder<'a>(Vec<(&'a String, &'a Value)>);

impl serde::Serialize for InOrder<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

/// Removes the newline at the end of a text, as `$(…)` does, though only one.
fn without_last_newline(mut value: Value) -> Value {
    if let Value::String(text) = &mut value
        && text.ends_with('\n')
    {
        text.pop();
    }
    value
}
