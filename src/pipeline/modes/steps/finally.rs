//! Runs a tool's `finally`. What it sees of the other steps is read back from their records, so it is the same after a
//! crash.

use std::collections::BTreeMap;

use super::expansion::ListedStep;
use super::outputs::{OutputCollector, Outputs, StepsRead};
use super::runner::StepRunner;
use crate::domain::{Object, Status, Step, StepList};
use crate::error::Result;
use crate::pipeline::cleanup::WorkResult;
use crate::pipeline::executor::Calls;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Call, Halt};

pub fn clean_up(permit: &Permit, work: &WorkResult, calls: &mut dyn Calls) -> Result<(), Halt> {
    let tool = permit.tool();
    let mut variables = permit.variables().clone();
    let mut statuses = BTreeMap::new();
    if !permit.has_parameter("outcome") {
        variables.set("outcome", work);
    }
    for (list, steps) in tool.step_lists() {
        if matches!(list, StepList::Context | StepList::Steps) && !steps.is_empty() {
            let mut reads = StepsRead::default();
            for step in &tool.flow.finally {
                reads.extend(&ListedStep::reads_of(list, step));
            }
            let mut outputs = recall(permit, list, steps, &reads, calls)?;
            variables.set(&list.to_string(), outputs.usable());
            statuses.append(&mut outputs.statuses);
        }
    }
    let runner = StepRunner::new(permit, StepList::Finally, &tool.flow.finally, &variables);
    runner.after(statuses).run(calls)?;
    Ok(())
}

/// Reads back the statuses of a list's steps, and the outputs among `reads`. A step that made no call was skipped, and
/// gave `none`.
fn recall(
    permit: &Permit,
    list: StepList,
    steps: &[Step],
    reads: &StepsRead,
    calls: &mut dyn Calls,
) -> Result<Outputs, Halt> {
    let mut made: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for call in calls.all_prior_calls() {
        if let Some((id, index)) = call.key.place_in(list)
            && call.status.is_final()
        {
            made.entry(id.to_owned()).or_default().push((
                index,
                call.key.clone(),
                call.tool_name.clone(),
                call.status,
            ));
        }
    }
    let mut outputs = Outputs::new(permit);
    for step in steps {
        let mut made = made.remove(&step.id).unwrap_or_default();
        made.sort_by_key(|(index, ..)| *index);
        let statuses = made
            .iter()
            .map(|(.., status)| *status)
            .filter(|status| *status != Status::Skipped);
        outputs.statuses.insert(
            step.id.clone(),
            statuses
                .min_by_key(|status| status.is_success())
                .unwrap_or(Status::Skipped),
        );
        if reads.includes(&step.id) {
            let mut collector = OutputCollector::new(step.for_each.is_some(), true);
            for (position, (_, key, tool, _)) in made.into_iter().enumerate() {
                collector.add(
                    position,
                    calls.call(Call::written(key, tool, Object::new()))?,
                    &mut outputs,
                );
            }
            outputs.keep(step, collector.finish().output);
        }
    }
    Ok(outputs)
}
