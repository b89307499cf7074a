//! The diagnostics that a model or an MCP client gets with a run's result. A person would have seen them at the
//! terminal.

use super::excerpt::{Excerpt, cut};
use super::log_reader::LogReader;
use crate::domain::{Run, Stream, plain_text};
use crate::error::Result;
use crate::limits;
use crate::mask::Mask;
use crate::store::Store;
use crate::text::terminal;

/// The output of the calls that made `run` fail, and the standard error of its commands. Each text is masked, and has a
/// heading.
pub fn diagnostics_of(store: &Store, mask: &Mask, run: &Run) -> Result<Vec<String>> {
    let run = store.with_children(run.clone())?;
    let mut sources = run.tree();
    let mut diagnostics = Vec::new();
    if has_failed(&run) {
        sources = causes_of(&run);
        sources.truncate(limits::FAILED_STEPS_SHOWN);
        for call in &sources {
            if call.run_id != run.run_id && !call.output.is_null() && call.output != "" {
                let output = cut(&plain_text(&call.output), limits::ASIDE_BYTES);
                diagnostics.push(format!("output of {}:\n{output}", call.tool_name));
            }
        }
    }

    let mut written = Excerpt::new(limits::STORED_OUTPUT_BYTES);
    for piece in LogReader::default().read(store, &sources, true) {
        // The run's result must reach its caller even if its log cannot be read.
        let Ok(piece) = piece else { break };
        if piece.stream == Stream::Stderr {
            written.push(&piece.bytes);
        }
    }
    let written = written.into_text();
    // Mask again: removing the colour codes can join the parts of a secret.
    let written = mask.text(&terminal::as_shown(&written));
    if !written.trim().is_empty() {
        let written = cut(written.trim_end(), limits::ASIDE_BYTES);
        diagnostics.push(format!("standard error:\n{written}"));
    }
    Ok(diagnostics)
}

fn has_failed(run: &Run) -> bool {
    run.started_at.is_some() && run.status().is_final() && !run.status().is_success()
}

/// The deepest failed calls below `run`, or `run` itself if no call failed.
fn causes_of(run: &Run) -> Vec<&Run> {
    let failed = run
        .failed_calls()
        .into_iter()
        .filter(|call| has_failed(call));
    let causes: Vec<&Run> = failed.flat_map(causes_of).collect();
    if causes.is_empty() { vec![run] } else { causes }
}
