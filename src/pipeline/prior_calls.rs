//! Looks up the calls that were made before. A resumed run, a retry, a dependency and a `finally` all find them among
//! the records of their own tree.
//!
//! A retry's tree starts with copies of the old tree's results. The store calls such a copy a spare until it is kept.

use std::collections::HashMap;

use super::output::too_large;
use super::record::Recorder;
use super::task::{CallOutput, CallResult, RetryAge, Reuse};
use crate::domain::{CallKey, Run, Status};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::store::{CallOutline, Store};

/// The newest record of each of a run's calls that its present attempt can use.
pub fn calls_of(store: &Store, run: &Run) -> Result<HashMap<CallKey, CallOutline>> {
    let mut calls = HashMap::new();
    for call in store.calls_of(run)? {
        // A later attempt starts from nothing. The copied result of a shared dependency is found by its `dep_key`
        // instead.
        let is_usable_copy = call.is_spare() && run.attempts == 1 && call.dep_key.is_none();
        if is_usable_copy || call.parent_attempt == run.attempts {
            calls.entry(call.key.clone()).or_insert(call);
        }
    }
    Ok(calls)
}

pub fn load(store: &Store, call: &CallOutline) -> Result<Run> {
    let tool = &call.tool_name;
    let removed = || Error::failed(format!("the record of its call of {tool} has been removed"));
    store.run(call.run_id)?.ok_or_else(removed)
}

/// What a retry does with a copied result that had the same tool and input as a new call.
pub enum ReuseDecision {
    /// The copy is the call's result.
    Keep,
    /// The call runs again, but may reuse the calls that succeeded below the copy.
    Repeat,
    /// The copy is of no use: something that it depends on has run since.
    Outdated,
}

pub fn decide_reuse(copy: &CallOutline, reuse: Reuse) -> ReuseDecision {
    let is_ignored_failure =
        reuse.keeps_failure && matches!(copy.status, Status::Failed | Status::TimedOut);
    if RetryAge(copy.age) > reuse.oldest {
        ReuseDecision::Outdated
    } else if copy.status.is_success() || is_ignored_failure {
        ReuseDecision::Keep
    } else {
        ReuseDecision::Repeat
    }
}

/// Makes a copied result the result of `call`, which then needs no run.
pub fn keep(
    recorder: &Recorder,
    copy: &CallOutline,
    call: &Run,
    parent_attempt: u32,
) -> Result<CallResult> {
    recorder.session.store.write(Durability::Normal, |tx| {
        tx.keep_spare(copy.run_id, call, parent_attempt)
    })?;
    result_of(recorder, copy)
}

/// The result of a call that has ended, with its secrets back in place.
pub fn result_of(recorder: &Recorder, call: &CallOutline) -> Result<CallResult> {
    let run = load(&recorder.session.store, call)?;
    returned(recorder, run, RetryAge(call.age))
}

/// Like `result_of`, for a run that is loaded already.
pub fn returned(recorder: &Recorder, run: Run, age: RetryAge) -> Result<CallResult> {
    let output = match recorder.session.store.resume_data(run.run_id)?.whole_output {
        Some(sealed) => match recorder.mask.unseal(&sealed) {
            Ok(whole) => CallOutput::Whole(whole),
            Err(why) => {
                let why = why.within("its result can no longer be used");
                CallOutput::Lost(why.hint("start a new run"))
            }
        },
        None if run.output_truncated => CallOutput::Cut(too_large()),
        None => CallOutput::Whole(run.output.clone()),
    };
    Ok(CallResult {
        run,
        output,
        age,
        was_shown: false,
    })
}
