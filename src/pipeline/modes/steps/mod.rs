//! `mode: steps`, and the other lists of steps that any tool can have: `deps`, `context` and `finally`.

mod expansion;
mod failures;
mod finally;
mod order;
mod outputs;
mod runner;

use serde_json::Value;

use crate::domain::{Object, Step, StepList, StepsAction, Variables};
use crate::error::Result;
use crate::pipeline::executor::Calls;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{CallOutput, Halt};
pub use finally::clean_up;
use outputs::StepsRead;
use runner::{StepResults, StepRunner};

pub fn execute(
    permit: &Permit,
    action: &StepsAction,
    calls: &mut dyn Calls,
) -> Result<Value, Halt> {
    let list = StepList::Steps;
    let reads = StepsRead::of_value(list, action.result.as_ref());
    let runner = StepRunner::new(permit, list, &action.steps, permit.variables()).keeping(&reads);
    let Some(result) = &action.result else {
        let StepResults { last, .. } = runner.keeping_last().run(calls)?;
        permit
            .record()
            .note_shown(last.as_ref().is_none_or(|last| last.was_shown));
        return match last {
            Some(last) => Ok(pass_on(permit, last.output, last.excerpt)?),
            None => Ok(Value::Null),
        };
    };
    let StepResults { outputs, .. } = runner.run(calls)?;
    let all = &mut action.steps.iter().map(|step| step.id.as_str());
    let evaluate = || result.evaluate(&outputs.shown(list, &reads, all, permit.variables()));
    let output = outputs.using(&reads, evaluate);
    Ok(output.map_err(|error| error.within("result"))?)
}

pub fn run(
    permit: &Permit,
    list: StepList,
    steps: &[Step],
    variables: &Variables,
    calls: &mut dyn Calls,
) -> Result<(), Halt> {
    if !steps.is_empty() {
        StepRunner::new(permit, list, steps, variables).run(calls)?;
    }
    Ok(())
}

/// The outputs of a tool's `context`.
pub fn read_context(permit: &Permit, calls: &mut dyn Calls) -> Result<Object, Halt> {
    let steps = &permit.tool().context;
    let runner = StepRunner::new(permit, StepList::Context, steps, permit.variables());
    let results = runner.keeping(&StepsRead::all()).run(calls)?;
    Ok(results.outputs.whole()?)
}

/// Makes a call's output the run's own. If that output was cut, `excerpt` stands for it.
pub fn pass_on(permit: &Permit, output: CallOutput, excerpt: Value) -> Result<Value> {
    let is_cut = matches!(output, CallOutput::Cut(_));
    permit.update(|run| run.output_truncated = is_cut);
    if is_cut {
        Ok(excerpt)
    } else {
        output.into_value()
    }
}
