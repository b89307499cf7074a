//! What a server says of a tool, and what a call gives back, in our terms.

use rmcp::model::{CallToolResult, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::domain::{RemoteTool, Risk, plain_text};
use crate::error::{Error, Result};

pub fn describe(tool: Tool, is_local: bool) -> RemoteTool {
    let annotations = tool.annotations.unwrap_or_default();
    RemoteTool {
        name: tool.name.into_owned(),
        risk: risk(&annotations, is_local),
        title: tool.title.or(annotations.title),
        description: tool.description.map(Into::into),
        input_schema: Value::Object((*tool.input_schema).clone()),
        output_schema: tool
            .output_schema
            .map(|schema| Value::Object((*schema).clone())),
    }
}

/// A hint that is left out has the protocol's default, which is the worse case.
fn risk(hints: &ToolAnnotations, is_local: bool) -> Option<Risk> {
    hints.read_only_hint.or(hints.destructive_hint)?;
    let stays_here = is_local && hints.open_world_hint == Some(false);
    Some(
        match (hints.read_only_hint, hints.destructive_hint, stays_here) {
            (Some(true), _, true) => Risk::ReadLocal,
            (Some(true), _, false) => Risk::ReadRemote,
            (_, Some(false), true) => Risk::WriteLocal,
            (_, Some(false), false) => Risk::WriteRemote,
            (_, _, true) => Risk::DestructiveLocal,
            (_, _, false) => Risk::DestructiveRemote,
        },
    )
}

/// The structured result if there is one; else the text; else, with images and the like, the list of blocks.
pub fn output(result: CallToolResult) -> Result<Value> {
    let texts: Option<Vec<&str>> = result
        .content
        .iter()
        .map(|block| Some(block.as_text()?.text.as_str()))
        .collect();
    let content = texts.map_or_else(|| json!(result.content), |texts| texts.join("\n").into());
    if result.is_error != Some(true) {
        return Ok(result.structured_content.unwrap_or(content));
    }
    let reason = Some(content)
        .filter(|content| content != "")
        .or(result.structured_content);
    Err(Error::failed(reason.map_or_else(
        || "the tool failed and gave no reason".into(),
        |it| plain_text(&it),
    )))
}
