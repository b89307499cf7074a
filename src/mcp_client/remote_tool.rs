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

/// The risk that a server's hints amount to, or `None` if it says neither whether the tool writes nor whether it
/// destroys. A hint that is left out has the protocol's default, which is the worse case.
fn risk(hints: &ToolAnnotations, is_local: bool) -> Option<Risk> {
    let (local, remote) = match (hints.read_only_hint, hints.destructive_hint) {
        (None, None) => return None,
        (Some(true), _) => (Risk::ReadLocal, Risk::ReadRemote),
        (_, Some(false)) => (Risk::WriteLocal, Risk::WriteRemote),
        _ => (Risk::DestructiveLocal, Risk::DestructiveRemote),
    };
    let stays_here = is_local && hints.open_world_hint == Some(false);
    Some(if stays_here { local } else { remote })
}

/// The structured result if there is one; else the text; else, with images and the like, the list of blocks.
pub fn output(result: CallToolResult) -> Result<Value> {
    let texts: Option<Vec<&str>> = result
        .content
        .iter()
        .map(|block| Some(block.as_text()?.text.as_str()))
        .collect();
    let content = match texts {
        Some(texts) => texts.join("\n").into(),
        None => json!(result.content),
    };
    if result.is_error != Some(true) {
        return Ok(result.structured_content.unwrap_or(content));
    }
    let reason = match result.structured_content {
        _ if content != "" => plain_text(&content),
        Some(structured) => plain_text(&structured),
        None => "the tool failed and gave no reason".into(),
    };
    Err(Error::failed(reason))
}
