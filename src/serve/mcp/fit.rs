//! A run's result with its diagnostics, at a size that a model can take in.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

use super::client::McpCaller;
use crate::domain::{Run, Status};
use crate::error::Result;
use crate::mask::Mask;
use crate::pipeline;
use crate::serve::view::Redactor;
use crate::workspace::Session;

pub fn result(
    session: &Session,
    client: &McpCaller,
    redactor: &Redactor,
    run: Run,
    output_schema: Option<&Value>,
) -> Result<CallToolResult> {
    let view = redactor.run(run.clone())?;
    let is_shown = view.withheld.is_none() && view.status.is_final();
    let mut result = client
        .dialect
        .result(output_schema, view, &session.workspace.root);
    if !is_shown {
        return Ok(result);
    }

    let mut text = result
        .content
        .iter()
        .filter_map(|block| Some(block.as_text()?.text.as_str()))
        .collect::<String>();
    let mut diagnostics = pipeline::diagnostics_of(&session.store, &Mask::of(session)?, &run)?;
    // Many clients show only the first block of an error.
    if run.status() != Status::Completed {
        diagnostics.insert(0, text);
        text = std::mem::take(&mut diagnostics).join("\n");
    }

    if text.len() > client.max_result {
        diagnostics.insert(0, notice(session, &run, text.len(), client.max_result)?);
        text = pipeline::cut(&text, client.max_result);
        result.structured_content = None;
        // Clients throw away a success that lacks the output which its schema promises.
        if output_schema.is_some() {
            result.is_error = Some(true);
            text = format!("{}\n{text}", diagnostics.remove(0));
        }
    }
    result.content = std::iter::once(text)
        .chain(diagnostics)
        .map(ContentBlock::text)
        .collect();
    Ok(result)
}

/// Tells a model that a result was cut, and where the rest is.
fn notice(session: &Session, run: &Run, size: usize, limit: usize) -> Result<String> {
    let id = run.run_id;
    let mut has_log = false;
    for call in session.store.with_children(run.clone())?.tree() {
        has_log |= session.store.log_end(call.run_id)? > 0;
    }
    let rest = if has_log {
        format!(
            "The rest is in its log: search it or page through it with `ops__log`, if you have that, and the run_id {id}, \
             or have the user run `tools runs logs {id}`."
        )
    } else {
        "The rest was not kept: if the tool only reads, ask it for less at a time.".into()
    };
    Ok(format!(
        "The run is {}. Its result has {size} bytes, so it was cut to the first and the last {} of them. {rest}",
        run.status(),
        limit / 2
    ))
}
