//! The tool through which a client gets the result of its own parked run.

use std::time::{Duration, Instant};

use rmcp::model::{CallToolResult, ContentBlock, Tool as McpTool, ToolAnnotations};
use serde_json::json;

use super::client::Client;
use super::shape::{self, RESULT_TOOL};
use crate::domain::{Object, Run};
use crate::error::{Error, Result};
use crate::stop::Stop;
use crate::workspace::Session;
use crate::{limits, pipeline};

const POLL: Duration = Duration::from_millis(200);

pub fn describe() -> McpTool {
    let wait = json!({
        "type": "integer", "minimum": 0, "maximum": limits::PARKED_WAIT.as_secs(), "default": 0,
        "description": "How long to wait for the decision and the result.",
    });
    let schema = json!({
        "type": "object", "required": ["run_id"],
        "properties": {"run_id": {"type": "string", "description": "From the call's answer."}, "wait_seconds": wait},
    });
    let about =
        "Gives the result of one of your calls that had to wait for approval. It runs nothing.";
    McpTool::new(
        RESULT_TOOL,
        about,
        schema.as_object().cloned().unwrap_or_default(),
    )
    .with_title("Get a parked call's result")
    .with_annotations(
        ToolAnnotations::new()
            .read_only(true)
            .idempotent(true)
            .destructive(false)
            .open_world(false),
    )
}

/// The root run with this id, if this client started it and may still see it.
pub fn own_run(session: &Session, client: &Client, id: &str) -> Result<Run> {
    let run = started_by(session, client, id)?;
    pipeline::refuse_withheld(session, run.run_id).map(|()| run)
}

fn started_by(session: &Session, client: &Client, id: &str) -> Result<Run> {
    let is_own =
        |run: &Run| run.caller.as_ref() == Some(&client.caller) && run.parent_run_id.is_none();
    client
        .bearer
        .own_run(&session.store, id)?
        .filter(is_own)
        .ok_or_else(|| {
            Error::denied(format!("this client has started no run `{id}`"))
                .hint("give the whole `run_id` of the call's answer")
        })
}

pub fn result(
    session: &Session,
    client: &Client,
    arguments: &Object,
    stop: &Stop,
) -> Result<CallToolResult> {
    let id = arguments.get("run_id").and_then(|id| id.as_str());
    let id = id.ok_or_else(|| Error::invalid_input("`run_id` is required"))?;
    let wait = arguments
        .get("wait_seconds")
        .and_then(|seconds| seconds.as_u64())
        .unwrap_or(0);
    let end = Instant::now() + Duration::from_secs(wait).min(limits::PARKED_WAIT);
    while !started_by(session, client, id)?.status.is_final() && Instant::now() < end {
        stop.sleep(POLL)?;
    }
    let run = own_run(session, client, id)?;
    let is_cut = run.output_truncated;
    let mut result = client.dialect.result(None, run, &session.workspace.root);
    result
        .content
        .extend(is_cut.then(|| ContentBlock::text(shape::WAS_CUT)));
    Ok(result)
}
