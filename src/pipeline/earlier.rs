//! Finds in the graph what was done before: by a run until it parked, or by the runs that it retries.

use std::collections::HashMap;

use super::output::too_large;
use super::record::Recorder;
use super::request::Origin;
use super::task::{Age, Handed, Returned};
use crate::domain::{Run, Status, StepList};
use crate::error::{Error, Result};
use crate::store::{CallOutline, Store};

/// The lists whose results a retry takes over. A `context` is read anew.
const REUSED_LISTS: [StepList; 2] = [StepList::Deps, StepList::Steps];

/// The runs that `run` retries, newest first, back to the one that started from nothing.
fn retried_by(store: &Store, run: &Run) -> Result<Vec<Run>> {
    let mut retried: Vec<Run> = Vec::new();
    loop {
        let later = retried.last().unwrap_or(run);
        let Some(previous) = later
            .retry_of
            .map(|id| store.run(id))
            .transpose()?
            .flatten()
        else {
            break;
        };
        let went_back = || {
            Ok::<_, Error>(
                store
                    .origin::<Origin>(later.run_id)?
                    .is_some_and(|it| it.retry_from.is_some()),
            )
        };
        if previous.status.is_success() && !went_back()? {
            break;
        }
        retried.push(previous);
    }
    Ok(retried)
}

/// The newest call for each step of the runs that `run` retries.
pub fn retried_steps(store: &Store, run: &Run) -> Result<HashMap<String, (CallOutline, Age)>> {
    let mut steps = HashMap::new();
    for (age, previous) in (1..).zip(if run.attempts == 1 {
        retried_by(store, run)?
    } else {
        Vec::new()
    }) {
        for call in store.calls_of(&previous)?.into_iter().rev() {
            if REUSED_LISTS
                .iter()
                .any(|list| list.position_in(&call.key).is_some())
            {
                steps.entry(call.key.clone()).or_insert((call, Age(age)));
            }
        }
    }
    Ok(steps)
}

/// The calls of a run's last attempt.
pub fn calls_of(
    store: &Store,
    run: &Run,
) -> Result<impl Iterator<Item = (String, CallOutline)> + use<>> {
    let attempt = run.attempts;
    let calls = store
        .calls_of(run)?
        .into_iter()
        .filter(move |call| call.parent_attempt == attempt);
    Ok(calls.map(|call| (call.key.clone(), call)))
}

/// A run of the same dependency as `wanted` that has succeeded or is parked, in its tree or one that it retries.
pub fn dependency(store: &Store, wanted: &Run, container: Option<&str>) -> Result<Option<Run>> {
    let Some(root) = store.run(wanted.cid)? else {
        return Ok(None);
    };
    for tree in std::iter::once(root.clone()).chain(retried_by(store, &root)?) {
        for run in store.runs_as_dependency(tree.cid, &wanted.tool_name, container)? {
            if run.scope == wanted.scope
                && (run.status.is_success() || run.status == Status::AwaitingApproval)
            {
                return store.run(run.run_id);
            }
        }
    }
    Ok(None)
}

/// What a stored call gave, with its secrets back in place.
pub fn returned(recorder: &Recorder, run: Run, age: Age) -> Result<Returned> {
    let output = match recorder.session.store.keepsakes(run.run_id)?.whole_output {
        Some(whole) => recorder.mask.unseal(&whole).map_or_else(
            |why| {
                Handed::Lost(
                    why.within("its result can no longer be used")
                        .hint("start a new run"),
                )
            },
            Handed::Whole,
        ),
        None if run.output_truncated => Handed::Cut(too_large()),
        None => Handed::Whole(run.output.clone()),
    };
    Ok(Returned {
        run,
        output,
        age,
        was_shown: false,
    })
}
