//! The calls of two runs, side by side.

use std::collections::HashMap;

use serde::Serialize;

use crate::domain::{CallKey, Name, Run, RunId, Status, StepList};

/// One call in both runs. A side is null where that run did not make the call.
#[derive(Serialize)]
pub struct StepChange {
    /// The call's path below the run, such as `build/test[2]`.
    pub step: String,
    pub tool_name: Name,
    pub before: Option<StepOutcome>,
    pub after: Option<StepOutcome>,
}

#[derive(Serialize, Clone, Copy)]
pub struct StepOutcome {
    pub run_id: RunId,
    pub status: Status,
    pub duration_seconds: Option<f64>,
}

/// Pairs the calls of two runs: in the order of `after`, and then the calls that only `before` made.
pub fn side_by_side(before: &Run, after: &Run) -> Vec<StepChange> {
    let mut steps: Vec<StepChange> = Vec::new();
    let mut indexes = HashMap::new();
    for (run, is_after) in [(after, true), (before, false)] {
        let mut calls = Vec::new();
        collect(run, "", &mut calls);
        for (path, call) in calls {
            let index = *indexes.entry(path.clone()).or_insert(steps.len());
            if index == steps.len() {
                steps.push(StepChange {
                    step: path,
                    tool_name: call.tool_name.clone(),
                    before: None,
                    after: None,
                });
            }
            let outcome = Some(StepOutcome {
                run_id: call.run_id,
                status: call.status(),
                duration_seconds: call.duration_seconds,
            });
            // A later attempt's call takes the place of an earlier one's.
            if is_after {
                steps[index].after = outcome;
            } else {
                steps[index].before = outcome;
            }
        }
    }
    steps
}

fn collect<'a>(run: &'a Run, prefix: &str, calls: &mut Vec<(String, &'a Run)>) {
    for call in run.children.iter().flatten() {
        let key = call.call.as_ref();
        let name = match key.and_then(|key| key.place_in(StepList::Steps)) {
            Some((id, Some(item))) => format!("{id}[{item}]"),
            Some((id, None)) => id.to_owned(),
            None => key.map_or(call.tool_name.to_string(), CallKey::to_string),
        };
        let path = format!("{prefix}{name}");
        calls.push((path.clone(), call));
        collect(call, &format!("{path}/"), calls);
    }
}
