//! `mode: steps`, and the `context` of any tool.

use serde_json::Value;

use crate::domain::{Object, Step, StepsAction, Variables};
use crate::error::{Error, Result};
use crate::pipeline::calls::{Call, Calls};
use crate::pipeline::drive::too_large;
use crate::pipeline::gate::Permit;

/// What a list of steps gave.
#[derive(Default)]
pub struct Outputs {
    /// By id. A step that did not run gave `none`.
    values: Object,
    /// Steps whose output was too large to hold. They are left out of `values`, so that using one fails.
    too_large: Vec<String>,
    /// The output of the last step that ran, as that step gave it, and whether it was cut.
    last: (Value, bool),
}

impl Outputs {
    pub fn whole(self) -> Result<Object> {
        self.too_large.first().map_or(Ok(self.values), |id| Err(too_large().within(id)))
    }

    fn explain(&self, error: Error) -> Error {
        self.too_large
            .iter()
            .find(|id| error.message.contains(id.as_str()))
            .map_or(error, |id| too_large().within(id))
    }
}

pub fn execute(permit: &Permit, action: &StepsAction, calls: &mut dyn Calls) -> Result<Value> {
    let outputs = run_steps("steps", &action.steps, permit.variables(), calls)?;
    let Some(result) = &action.result else {
        permit.amend(|run| run.output_truncated = outputs.last.1);
        return Ok(outputs.last.0);
    };
    result
        .evaluate(&permit.variables().with("steps", &outputs.values))
        .map_err(|error| outputs.explain(error).within("result"))
}

/// Runs steps in order. Each sees the outputs before it under the name `list`, which also starts its call's key.
pub fn run_steps(
    list: &str,
    steps: &[Step],
    variables: &Variables,
    calls: &mut dyn Calls,
) -> Result<Outputs> {
    let mut outputs = Outputs::default();
    for step in steps {
        let variables = variables.with(list, &outputs.values);
        let planned = plan(step, list, &variables)
            .map_err(|error| outputs.explain(error).within(format!("step {}", step.id)))?;
        let (mut values, mut is_cut) = (Vec::new(), false);
        for call in planned {
            let child = calls.call_written(call)?;
            is_cut |= child.output_truncated;
            values.push(child.output);
        }
        let value = match &step.for_each {
            Some(_) => Some(values.into_iter().map(without_last_newline).collect()),
            None => values.pop(),
        };
        if is_cut {
            outputs.too_large.push(step.id.clone());
        } else {
            outputs.values.insert(step.id.clone(), value.clone().map(without_last_newline).into());
        }
        if let Some(value) = value {
            outputs.last = (value, is_cut);
        }
    }
    Ok(outputs)
}

/// The calls that a step makes: none, one, or one for each item that its `if` lets through.
fn plan(step: &Step, list: &str, variables: &Variables) -> Result<Vec<Call>> {
    let call = |key: String, variables: &Variables| -> Result<Option<Call>> {
        if !step.condition.as_ref().map_or(Ok(true), |condition| condition.is_true(variables))? {
            return Ok(None);
        }
        Ok(Some(Call::written(key, step.tool.clone(), step.with.evaluate_object(variables)?)))
    };
    let key = format!("{list}:{}", step.id);
    let items = match step.for_each.as_ref().map(|items| items.evaluate(variables)).transpose()? {
        None => return Ok(call(key, variables)?.into_iter().collect()),
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        Some(_) => {
            return Err(Error::failed("for_each did not give a list")
                .hint("for lines of text, write steps.ID | lines"));
        }
    };
    let each = items
        .iter()
        .enumerate()
        .map(|(index, item)| call(format!("{key}[{index}]"), &variables.with("item", item)));
    each.filter_map(Result::transpose).collect()
}

/// As `$(…)` does, though only one.
fn without_last_newline(mut value: Value) -> Value {
    if let Value::String(text) = &mut value
        && text.ends_with('\n')
    {
        text.pop();
    }
    value
}
