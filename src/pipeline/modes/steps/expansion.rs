//! Works out which calls a step makes. That is settled when the step is reached, and holds when the run is resumed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outputs::{Outputs, StepsRead};
use crate::domain::{CallKey, Name, Object, Step, StepList, StepTarget, Tool, Variables};
use crate::error::{Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::Call;

/// An item of a `for_each` list, with its index there.
pub type Item = (usize, Value);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expansion {
    /// The step's `if` was false.
    PassedOver,
    Once,
    /// The items that the step's `if` let through. The value of one that has succeeded is replaced by null.
    Each(Vec<Item>),
}

/// The expansions of a list's steps, by their ids.
pub type Expansions = BTreeMap<String, Expansion>;

/// A step, with its list, its tool and the outputs that its templates read.
pub struct ListedStep<'a> {
    pub step: &'a Step,
    pub tool: Name,
    list: StepList,
    caller: &'a Permit<'a>,
    inline: Option<Arc<Tool>>,
    by_condition: StepsRead,
    by_items: StepsRead,
    by_arguments: StepsRead,
}

impl Expansion {
    pub fn call_count(&self) -> usize {
        match self {
            Self::PassedOver => 0,
            Self::Once => 1,
            Self::Each(items) => items.len(),
        }
    }

    pub fn item(&self, position: usize) -> Option<&Item> {
        if let Self::Each(items) = self {
            items.get(position)
        } else {
            None
        }
    }
}

impl<'a> ListedStep<'a> {
    pub fn new(caller: &'a Permit<'a>, list: StepList, step: &'a Step) -> Self {
        let (tool, inline) = match &step.target {
            StepTarget::Tool { tool } => (tool.clone(), None),
            StepTarget::Glob { glob } => {
                unreachable!("no catalog holds `{}` unmatched", glob.as_str())
            }
            StepTarget::Inline(inline) => {
                let tool = caller.tool().inline_tool(&step.id, inline);
                (tool.name.clone(), Some(Arc::new(tool)))
            }
        };
        let [by_condition, by_items, by_arguments] = reads_by_field(list, step);
        Self {
            step,
            tool,
            list,
            caller,
            inline,
            by_condition,
            by_items,
            by_arguments,
        }
    }

    pub fn reads(&self) -> StepsRead {
        let mut reads = StepsRead::default();
        reads.extend(&self.by_condition);
        reads.extend(&self.by_items);
        reads.extend(&self.by_arguments);
        reads
    }

    /// What a step reads of another list.
    pub fn reads_of(list: StepList, step: &Step) -> StepsRead {
        let mut reads = StepsRead::default();
        for of_field in &reads_by_field(list, step) {
            reads.extend(of_field);
        }
        reads
    }

    pub fn key(&self, item: Option<&Item>) -> CallKey {
        CallKey::step(self.list, &self.step.id, item.map(|(index, _)| *index))
    }

    pub fn call(
        &self,
        item: Option<&Item>,
        outputs: &Outputs,
        variables: &Variables,
    ) -> Result<Call> {
        let with_item = item.map(|(_, item)| variables.with("item", item));
        let variables = with_item.as_ref().unwrap_or(variables);
        let with = outputs.using(&self.by_arguments, || {
            self.step.with.evaluate_object(variables)
        })?;
        let Some(tool) = &self.inline else {
            return Ok(Call::written(self.key(item), self.tool.clone(), with));
        };
        let own: Object = item
            .map(|(_, item)| ("item".to_owned(), item.clone()))
            .into_iter()
            .chain(with)
            .collect();
        Ok(Call::inline(
            self.key(item),
            tool,
            self.caller.input().clone(),
            own,
            variables,
        ))
    }

    /// Evaluates the step's `if` and `for_each`. A mistake in any item's arguments is found here, before the first item
    /// runs.
    pub fn settle(
        &self,
        outputs: &Outputs,
        variables: &Variables,
        calls: &dyn Calls,
    ) -> Result<Expansion> {
        let is_wanted = |key: CallKey, variables: &Variables| match &self.step.condition {
            Some(condition) if calls.prior_call(&key).is_none() => {
                outputs.using(&self.by_condition, || condition.is_true(variables))
            }
            _ => Ok(true),
        };
        let Some(items) = &self.step.for_each else {
            return Ok(if is_wanted(self.key(None), variables)? {
                Expansion::Once
            } else {
                Expansion::PassedOver
            });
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
            if is_wanted(self.key(Some(&item)), &variables.with("item", &item.1))? {
                self.call(Some(&item), outputs, variables)?;
                wanted.push(item);
            }
        }
        Ok(Expansion::Each(wanted))
    }
}

/// What a step reads of `list` in its condition, in its items and in its arguments.
fn reads_by_field(list: StepList, step: &Step) -> [StepsRead; 3] {
    let mut by_arguments = StepsRead::of_value(list, Some(&step.with));
    by_arguments.extend(&StepsRead::of_command(
        list,
        step.inline().map(|inline| &inline.command),
    ));
    [
        StepsRead::of_expression(list, step.condition.as_ref()),
        StepsRead::of_value(list, step.for_each.as_ref()),
        by_arguments,
    ]
}

/// Fails when the definition has changed so that a step which has begun could be repeated under another name,
/// or its result be taken for another tool's.
pub fn check_positions(list: StepList, steps: &[ListedStep], calls: &dyn Calls) -> Result<()> {
    let begun: BTreeMap<&str, &Name> = calls
        .all_prior_calls()
        .into_iter()
        .filter(|call| call.has_begun())
        .filter_map(|call| Some((call.key.place_in(list)?.0, &call.tool_name)))
        .collect();
    for (id, tool) in &begun {
        let was_inline =
            |step: &ListedStep| step.inline.is_some() && step.tool.namespace() == tool.namespace();
        let is_in_doubt = match steps.iter().find(|other| other.step.id == *id) {
            Some(step) => step.tool != **tool,
            None => steps.iter().any(|other| {
                (other.tool == **tool || was_inline(other)) && !begun.contains_key(&*other.step.id)
            }),
        };
        if is_in_doubt {
            return Err(
                changed("it was renamed, or given another tool,").within(format!("step {id}"))
            );
        }
    }
    Ok(())
}

fn changed(what: &str) -> Error {
    Error::failed(format!(
        "{what} since it ran, so the run cannot go on from there"
    ))
    .hint("see what was done with `tools runs show`, and start a new run")
}
