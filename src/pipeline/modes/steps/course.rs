//! Which calls a step makes. That is settled when the step is reached, and holds when the run is resumed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outputs::{Outputs, Reads};
use crate::domain::{Step, Variables};
use crate::error::{Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::task::Call;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Course {
    /// Its `if` was false.
    PassedOver,
    Once,
    /// The items that its `if` let through, each with its index. One that is done is no longer kept.
    Each(Vec<(usize, Value)>),
}

/// By the steps' ids.
pub type Courses = BTreeMap<String, Course>;

/// A step in its list.
pub struct Placed<'a> {
    pub step: &'a Step,
    list: &'a str,
    by_condition: Reads,
    by_items: Reads,
    by_arguments: Reads,
}

impl<'a> Placed<'a> {
    pub fn new(list: &'a str, step: &'a Step) -> Self {
        Self {
            step,
            list,
            by_condition: Reads::of_expression(list, step.condition.as_ref()),
            by_items: Reads::of_value(list, step.for_each.as_ref()),
            by_arguments: Reads::of_value(list, Some(&step.with)),
        }
    }

    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        [&self.by_condition, &self.by_items, &self.by_arguments].into_iter().for_each(|it| reads.extend(it));
        reads
    }

    pub fn key(&self, index: Option<usize>) -> String {
        let Self { list, step, .. } = self;
        index.map_or_else(|| format!("{list}:{}", step.id), |index| format!("{list}:{}[{index}]", step.id))
    }

    pub fn call(
        &self,
        item: Option<&(usize, Value)>,
        outputs: &Outputs,
        variables: &Variables,
    ) -> Result<Call> {
        let with_item = item.map(|(_, item)| variables.with("item", item));
        let evaluate = || self.step.with.evaluate_object(with_item.as_ref().unwrap_or(variables));
        let key = self.key(item.map(|(index, _)| *index));
        Ok(Call::written(key, self.step.tool.clone(), outputs.using(&self.by_arguments, evaluate)?))
    }

    /// A mistake in any item's arguments is found before the first item runs.
    pub fn settle(&self, outputs: &Outputs, variables: &Variables, calls: &dyn Calls) -> Result<Course> {
        let is_wanted = |key: String, variables: &Variables| match &self.step.condition {
            Some(condition) if calls.earlier(&key).is_none() => {
                outputs.using(&self.by_condition, || condition.is_true(variables))
            }
            _ => Ok(true),
        };
        let Some(items) = &self.step.for_each else {
            return Ok(if is_wanted(self.key(None), variables)? { Course::Once } else { Course::PassedOver });
        };
        let items = match outputs.using(&self.by_items, || items.evaluate(variables))? {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            _ => {
                let error = Error::failed("for_each did not give a list");
                return Err(error.hint("for lines of text, write steps.ID | lines"));
            }
        };
        let mut wanted = Vec::new();
        for item in items.into_iter().enumerate() {
            if is_wanted(self.key(Some(item.0)), &variables.with("item", &item.1))? {
                let call = self.call(Some(&item), outputs, variables)?;
                // Only a run that format 1 parked comes here with calls, having kept no list.
                if calls.earlier(&call.key).is_some_and(|call| call.has_begun) && !calls.had_input_of(call)? {
                    return Err(changed("its list of items has changed"));
                }
                wanted.push(item);
            }
        }
        Ok(Course::Each(wanted))
    }
}

/// Fails when the definition has changed so that a step which has begun could be repeated under another name,
/// or its result be taken for another tool's.
pub fn check_positions(list: &str, steps: &[Step], calls: &dyn Calls) -> Result<()> {
    let id_in = |key: &'_ str| Some(key.strip_prefix(list)?.strip_prefix(':')?.split('[').next()?.to_owned());
    let begun = calls.all_earlier().into_iter().filter(|call| call.has_begun);
    let begun: BTreeMap<String, _> = begun.filter_map(|call| Some((id_in(call.key)?, call.tool))).collect();
    for (id, tool) in &begun {
        let is_in_doubt = match steps.iter().find(|step| step.id == *id) {
            Some(step) => step.tool != **tool,
            None => steps.iter().any(|step| step.tool == **tool && !begun.contains_key(&step.id)),
        };
        if is_in_doubt {
            return Err(changed("it was renamed, or given another tool,").within(format!("step {id}")));
        }
    }
    Ok(())
}

fn changed(what: &str) -> Error {
    Error::failed(format!("{what} since it ran, so the run cannot go on from there"))
        .hint("see what was done with `tools runs show`, and start a new run")
}
