//! Keeps `retry` from sending a request twice where that may do harm.

use super::earlier;
use super::tree::Tree;
use crate::domain::{Run, Status, Tool};
use crate::error::Result;

/// Whether another attempt would repeat such a request, which the server may have carried out already.
pub fn would_happen(tree: &Tree, run: &Run) -> Result<bool> {
    let Some(tool) = tree.catalog.get(&run.tool_name) else {
        return Ok(false);
    };
    let reached = tree.catalog.reachable_from(tool);
    if !reached.into_values().any(Tool::must_send_once) {
        return Ok(false);
    }
    // The record covers what was sent before the run parked. A result that `runs retry` kept has no calls to look at.
    if run.status() == Status::Completed && (tool.must_send_once() || run.kept) {
        return Ok(true);
    }
    if tree.sent_once.lock().contains(&run.run_id) {
        return Ok(true);
    }
    for call in earlier::calls_of(tree.store(), run)?.values() {
        // A tree runs each dependency once, whatever its caller's attempts.
        let is_settled = call.dep_key.is_some() && call.status.is_success();
        if is_settled || call.is_spare() {
            continue;
        }
        if would_happen(tree, &earlier::load(tree.store(), call)?)? {
            return Ok(true);
        }
    }
    Ok(false)
}
