//! Builds the request for `runs retry`: a new run that goes on from one which has ended.

use super::request::{Origin, Request};
use super::resume;
use crate::domain::Run;
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::workspace::Session;

/// Fails if `run` read standard input. Call it when there is none to give, as the retry would then succeed on no data.
pub fn refuse_retry_without_stdin(session: &Session, run: &Run) -> Result<()> {
    let origin: Option<Origin> = session.store.origin(run.cid)?;
    if !origin.is_some_and(|origin| origin.has_read_stdin) {
        return Ok(());
    }
    let id = run.cid.short();
    let hint = format!(
        "pipe it to `tools runs retry {id}`; to give none, use `: | tools runs retry {id}`"
    );
    Err(Error::usage(format!("run {id} read standard input, which is not kept")).hint(hint))
}

/// A new run with the input of one that ended. Its `steps` start again at the one that did not succeed.
pub fn retry_request(session: &Session, run: &Run) -> Result<Request> {
    let id = run.run_id.short();
    if !run.is_root() {
        let root = run.cid.short();
        let hint = format!("retry the run that made it: `tools runs retry {root}`");
        return Err(Error::usage(format!("run {id} is a call of another run")).hint(hint));
    }
    if !run.status().is_final() {
        let error = Error::usage(format!("run {id} has not ended: it is {}", run.status()));
        return Err(error.hint(format!("`tools runs cancel {id}` ends it")));
    }

    let mut origin = Origin::manual(&session.workspace);
    let first: Origin = session
        .store
        .origin(run.cid)?
        .unwrap_or_else(|| origin.clone());
    if first.has_no_tool {
        let error = Error::usage(format!(
            "run {id} is no tool's: it came from `tools exec` or a ping"
        ));
        return Err(error.hint("start the job again where it runs"));
    }
    if let Some(ended) = first.cleans_up_after {
        let root = session
            .store
            .run(ended)?
            .map_or(ended, |ended_run| ended_run.cid)
            .short();
        let hint = format!("`tools runs retry {root}` repeats that run, and then its finally");
        return Err(Error::usage(format!("run {id} is the finally of another run")).hint(hint));
    }
    let input = resume::input_of(session, &Mask::of(session)?, &first, run)?;

    origin.time.today = first.time.today;
    origin.time.zone = first.time.zone;
    origin.stands_in = first.stands_in.clone();
    origin
        .stands_in
        .triggers
        .extend(first.trigger_name().cloned());
    origin.stands_in.slot = first.slot().or(first.stands_in.slot);
    origin.options.vars = first.options.vars;
    origin.options.model = first.options.model;
    origin.options.turn = first.options.turn;
    Ok(Request {
        // A trigger's run that never started has its input as the trigger's file gave it.
        is_typed: run.started_at.is_none() && run.trigger_name.is_some(),
        retry_of: Some(run.run_id),
        ..Request::new(run.tool_name.clone(), input, origin)
    })
}
