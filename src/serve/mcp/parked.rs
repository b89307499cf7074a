//! The tool through which a client gets the result of its own parked run.

use std::time::{Duration, Instant};

use rmcp::model::{CallToolResult, ContentBlock, Tool as McpTool, ToolAnnotations};
use serde_json::json;

use super::client::McpCaller;
use super::fit;
use super::shape::{self, RESULT_TOOL};
use crate::domain::{Object, Run};
use crate::error::{Error, Result};
use crate::limits;
use crate::serve::view::Redactor;
use crate::stop::Stop;
use crate::workspace::Session;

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

/// An MCP result has no place for a record without its texts, so a withheld run is an error.
pub fn refuse_withheld(redactor: &Redactor, run: &Run) -> Result<()> {
    match redactor.withholds(run.cid)? {
        Some(why) => {
            let id = run.run_id.short();
            Err(Error::usage(format!(
                "run {id} is {}, and its texts are {why}",
                run.status()
            )))
        }
        None => Ok(()),
    }
}

/// The root run with this id, if this client started it.
pub fn started_by(session: &Session, client: &McpCaller, id: &str) -> Result<Run> {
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
    client: &McpCaller,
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
    while !started_by(session, client, id)?.status().is_final() && Instant::now() < end {
        stop.sleep(POLL)?;
    }

    let redactor = Redactor::new(session)?;
    let run = started_by(session, client, id)?;
    refuse_withheld(&redactor, &run)?;
    let is_cut = run.output_truncated;
    let mut result = fit::result(session, client, &redactor, run, None)?;
    if is_cut {
        result.content.push(ContentBlock::text(shape::WAS_CUT));
    }
    Ok(result)
}
