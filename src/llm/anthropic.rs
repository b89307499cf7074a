//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::client::{CallIds, acceptable_schema, legal_name};
use super::{Model, Request};
use crate::domain::{Arguments, Finish, Message, Reply, ToolCall, Usage};
use crate::limits;

/// The version that goes with `Authorization: Bearer`, as release 2.25 of Anthropic's Python SDK pairs them.
pub const VERSION: &str = "2026-10-21";

pub fn request_body(model: &Model, request: Request) -> Value {
    let max_tokens = request.max_tokens.unwrap_or(limits::REPLY_TOKENS);
    let mut body = json!({"model": model.id, "max_tokens": max_tokens});
    // Results of one reply's calls have to share a user message, so neighbours of one role are joined.
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in request.messages {
        let (role, blocks) = match message {
            Message::System { content } => {
                body["system"] = json!(content);
                continue;
            }
            Message::User { content } => ("user", vec![text_block(content)]),
            Message::Assistant(reply) => ("assistant", assistant_blocks(model, reply)),
            Message::Tool(result) => {
                let block = json!({"type": "tool_result", "tool_use_id": result.tool_call_id,
                    "content": result.content, "is_error": result.is_error});
                ("user", vec![block])
            }
        };
        match turns.last_mut() {
            Some((last_role, content)) if *last_role == role => content.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    body["messages"] =
        turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description,
                "input_schema": acceptable_schema(&tool.input_schema)})
        });
        body["tools"] = tools.collect();
    }
    body
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn assistant_blocks(model: &Model, reply: &Reply) -> Vec<Value> {
    let mut blocks = match &reply.native {
        Value::Array(blocks) if reply.model == model.to_string() => blocks.clone(),
        _ => {
            let calls = reply.tool_calls.iter().map(|call| {
                json!({"type": "tool_use", "id": call.id, "name": legal_name(&call.name),
                    "input": call.arguments.or_empty()})
            });
            std::iter::once(text_block(&reply.content)).chain(calls).collect()
        }
    };
    // The service sometimes sends a blank text block, and never accepts one.
    blocks.retain(|block| {
        block["type"] != "text" || block["text"].as_str().is_some_and(|text| !text.trim().is_empty())
    });
    blocks
}

pub fn read_reply(model: &Model, body: &Value, ids: &mut CallIds) -> Option<Reply> {
    let mut blocks = body["content"].as_array()?.clone();
    let is_call = |block: &Value| block["type"] == "tool_use";
    let finish = match body["stop_reason"].as_str().unwrap_or_default() {
        "tool_use" if blocks.iter().any(is_call) => Finish::Calls,
        "end_turn" | "stop_sequence" => Finish::Answered,
        "pause_turn" => Finish::Paused,
        "max_tokens" => Finish::CutOff,
        "model_context_window_exceeded" => Finish::ContextFull,
        "refusal" => Finish::Refused,
        _ => Finish::Unusable,
    };
    if matches!(finish, Finish::Answered | Finish::Paused) {
        // These will get no result, and a call without one spoils every later request.
        blocks.retain(|block| !is_call(block));
    }
    let mut tool_calls = Vec::new();
    for block in blocks.iter_mut().filter(|block| is_call(block)) {
        let call = ToolCall {
            id: ids.claim(&block["id"]),
            name: block["name"].as_str().unwrap_or_default().to_owned(),
            arguments: Arguments::read(&block["input"]),
        };
        // No change to a sound block; an unsound one could not be sent back.
        block["id"] = json!(call.id);
        block["name"] = json!(legal_name(&call.name));
        block["input"] = call.arguments.or_empty();
        tool_calls.push(call);
    }
    let texts =
        blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str());
    let count = |field: &str| body["usage"][field].as_u64().unwrap_or(0);
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(count);
    Some(Reply {
        content: texts.collect(),
        tool_calls,
        finish,
        model: model.to_string(),
        usage: Usage {
            input_tokens: input.into_iter().fold(0, u64::saturating_add),
            output_tokens: count("output_tokens"),
        },
        native: Value::Array(blocks),
    })
}
