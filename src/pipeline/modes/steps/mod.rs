//! `mode: steps`, and the other lists of steps that any tool can have: `deps`, `context` and `finally`.

mod expansion;
mod failures;
mod finally;
mod outputs;
mod walk;

use serde_json::Value;

use crate::domain::{Object, Step, StepList, StepsAction, Variables};
use crate::error::Result;
use crate::pipeline::executor::{Calls, Outcome};
use crate::pipeline::gate::Permit;
use crate::pipeline::task::Handed;
pub use finally::clean_up;
use outputs::Reads;
use walk::{Walk, Walked};

pub fn execute(permit: &Permit, action: &StepsAction, calls: &mut dyn Calls) -> Result<Outcome> {
    let (list, reads) = (
        StepList::Steps,
        Reads::of_value(StepList::Steps, action.result.as_ref()),
    );
    let walk = Walk::new(permit, list, &action.steps, permit.variables()).keeping(&reads);
    let walk = if action.result.is_none() {
        walk.keeping_last()
    } else {
        walk
    };
    let Some(Walked { outputs, last }) = walk.run(calls)? else {
        return Ok(Outcome::Parked);
    };
    let Some(result) = &action.result else {
        permit
            .record()
            .note_shown(last.as_ref().is_none_or(|last| last.was_shown));
        let Some(last) = last else {
            return Ok(Outcome::Output(Value::Null));
        };
        return pass_on(permit, last.output, last.excerpt);
    };
    let all = &mut action.steps.iter().map(|step| step.id.as_str());
    let evaluate = || result.evaluate(&outputs.shown(list, &reads, all, permit.variables()));
    outputs
        .using(&reads, evaluate)
        .map(Outcome::Output)
        .map_err(|error| error.within("result"))
}

/// False when a step has parked.
pub fn run(
    permit: &Permit,
    list: StepList,
    steps: &[Step],
    variables: &Variables,
    calls: &mut dyn Calls,
) -> Result<bool> {
    Ok(steps.is_empty()
        || Walk::new(permit, list, steps, variables)
            .run(calls)?
            .is_some())
}

/// The outputs of a tool's `context`, or `None` when a step has parked.
pub fn read_context(permit: &Permit, calls: &mut dyn Calls) -> Result<Option<Object>> {
    let walk = Walk::new(
        permit,
        StepList::Context,
        &permit.tool().context,
        permit.variables(),
    );
    walk.keeping(&Reads::all())
        .run(calls)?
        .map(|walked| walked.outputs.whole())
        .transpose()
}

/// Makes a call's output the run's own. Where it was cut, `excerpt` stands for it.
pub fn pass_on(permit: &Permit, output: Handed, excerpt: Value) -> Result<Outcome> {
    let is_cut = matches!(output, Handed::Cut(_));
    permit.update(|run| run.output_truncated = is_cut);
    if is_cut {
        Ok(excerpt)
    } else {
        output.into_value()
    }
    .map(Outcome::Output)
}
