//! Keeps `retry` from sending a request twice where that may do harm.

use super::prior_calls;
use super::tree::Tree;
use crate::domain::{Run, RunId, Status, Tool};
use crate::error::Result;

/// Notes that an attempt begins with nothing sent. So a call that sent nothing can be told from one that an earlier
/// process made.
pub fn note_attempt(tree: &Tree, tool: &Tool, run_id: RunId) {
    if tool.must_send_once() {
        tree.sent_requests.lock().entry(run_id).or_insert(false);
    }
}

/// Whether another attempt of `run` would repeat a request that is not idempotent, and that the server may have carried
/// out.
pub fn would_resend(tree: &Tree, run: &Run) -> Result<bool> {
    match tree.catalog.get(&run.tool_name) {
        // A key covers only its own call's attempts: a caller that starts over may give it another.
        Some(tool) if tool.sends_idempotency_key() => is_among_calls(tree, run),
        _ => may_have_sent(tree, run),
    }
}

fn may_have_sent(tree: &Tree, run: &Run) -> Result<bool> {
    let Some(tool) = tree.catalog.get(&run.tool_name) else {
        return Ok(false);
    };
    let reached = tree.catalog.reachable_from(tool);
    if !reached.into_values().any(Tool::must_send_once) {
        return Ok(false);
    }
    if run.status() != Status::Skipped {
        // A result that `runs retry` kept has no calls to look at.
        if run.kept {
            return Ok(true);
        }
        // For a call that ended before the run parked, the record says only that it began.
        let noted = tree.sent_requests.lock().get(&run.run_id).copied();
        let is_sent =
            run.status() == Status::Completed || noted.unwrap_or(run.started_at.is_some());
        if tool.must_send_once() && is_sent {
            return Ok(true);
        }
    }
    is_among_calls(tree, run)
}

fn is_among_calls(tree: &Tree, run: &Run) -> Result<bool> {
    for call in prior_calls::calls_of(tree.store(), run)?.values() {
        // A tree runs each dependency once, whatever its caller's attempts.
        let is_settled = call.dep_key.is_some() && call.status.is_success();
        if is_settled || call.is_spare() {
            continue;
        }
        if may_have_sent(tree, &prior_calls::load(tree.store(), call)?)? {
            return Ok(true);
        }
    }
    Ok(false)
}
