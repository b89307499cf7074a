//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{CallIds, Protocol, count, field, grow, list, text, text_part};
use crate::domain::{Arguments, CacheUse, Finish, Message, Reply, ToolCall, Usage};
use crate::limits;
use crate::llm::names::legal_name;
use crate::llm::quirk::Quirk;
use crate::llm::wire::WireRequest;

pub struct Messages;

impl Protocol for Messages {
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    /// The version that goes with `Authorization: Bearer`, as release 2.25 of Anthropic's Python SDK pairs them.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2026-10-21")]
    }

    fn body(&self, wire: &WireRequest) -> Value {
        let max_tokens = wire
            .request
            .max_tokens
            .map_or_else(|| default_max_tokens(wire), u64::from);
        let mut body = json!({"model": wire.model.id, "max_tokens": max_tokens, "stream": true});

        // The results of one reply's calls have to share a user message, so neighbours of one role are joined.
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for message in &wire.messages {
            let (role, blocks) = match message {
                Message::System { content } => {
                    body["system"] = json!(content);
                    continue;
                }
                Message::User { content } => ("user", vec![text_part(content)]),
                Message::Assistant(reply) => ("assistant", assistant_blocks(reply)),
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

        // Writing to the cache costs extra, which pays only where the same start is likely to be sent again.
        if !wire.tools.is_empty() || turns.len() > 1 {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        body["messages"] = turns
            .into_iter()
            .map(|(role, content)| json!({"role": role, "content": content}))
            .collect();
        if !wire.tools.is_empty() {
            body["tools"] = json!(wire.tools);
        }
        body
    }

    fn place_of(&self, option: &str) -> String {
        match option {
            "reasoning_effort" => "output_config.effort".into(),
            _ => option.into(),
        }
    }

    fn absorb(&self, whole: &mut Value, mut event: Value) -> String {
        let kind = text(&event["type"]).to_owned();
        let index = count(&event["index"]) as usize;
        let mut take = |name: &str| field(&mut event, name).take();
        match kind.as_str() {
            "message_start" => grow(whole, take("message")),
            "content_block_start" => {
                let block = take("content_block");
                let new = text(&block["text"]).to_owned();
                list(field(whole, "content")).push(block);
                return new;
            }
            "content_block_delta" => {
                let mut delta = take("delta");
                let blocks = list(field(whole, "content"));
                let new = text(&delta["text"]).to_owned();
                let last = blocks.len().saturating_sub(1);
                field(&mut delta, "type").take();
                if let Some(block) = blocks.get_mut(index.min(last)) {
                    grow(block, delta);
                }
                return new;
            }
            "message_delta" => {
                grow(whole, take("delta"));
                grow(field(whole, "usage"), take("usage"));
            }
            "message_stop" => *field(whole, "has_stopped") = json!(true),
            _ => {}
        }
        String::new()
    }

    fn is_whole(&self, whole: &Value) -> bool {
        whole["has_stopped"] == true
    }

    fn read(&self, answer: &Value, ids: &mut CallIds) -> Option<Reply> {
        let mut blocks = answer["content"].as_array()?.clone();
        let is_call = |block: &Value| block["type"] == "tool_use";
        let finish = match text(&answer["stop_reason"]) {
            "tool_use" if blocks.iter().any(is_call) => Finish::Calls,
            "end_turn" | "stop_sequence" => Finish::Answered,
            "pause_turn" => Finish::Paused,
            "max_tokens" => Finish::CutOff,
            "model_context_window_exceeded" => Finish::ContextFull,
            "refusal" => Finish::Refused,
            _ => Finish::Unusable,
        };
        if matches!(finish, Finish::Answered | Finish::Paused) {
            // These calls will get no result, and the service refuses every later request that holds a call without
            // one.
            blocks.retain(|block| !is_call(block));
        }

        let mut tool_calls = Vec::new();
        for block in blocks.iter_mut().filter(|block| is_call(block)) {
            let streamed = block
                .as_object_mut()?
                .shift_remove("partial_json")
                .filter(|written| written != "");
            let call = ToolCall {
                id: ids.claim(&block["id"]),
                name: text(&block["name"]).to_owned(),
                arguments: Arguments::read(streamed.as_ref().unwrap_or(&block["input"])),
            };
            // This changes only a malformed block, which the service would refuse when it is sent back.
            block["id"] = json!(call.id);
            block["name"] = json!(legal_name(&call.name));
            block["input"] = call.arguments.or_empty();
            tool_calls.push(call);
        }

        let details = &answer["stop_details"];
        let why_refused = details["explanation"]
            .as_str()
            .or(details["category"].as_str());
        let content = match why_refused {
            Some(why) if finish == Finish::Refused => why.to_owned(),
            _ => blocks
                .iter()
                .filter(|block| block["type"] == "text")
                .map(|block| text(&block["text"]))
                .collect(),
        };

        let usage = &answer["usage"];
        let cache = CacheUse {
            cached_tokens: count(&usage["cache_read_input_tokens"]),
            cache_write_tokens: count(&usage["cache_creation_input_tokens"]),
        };
        let input = [
            count(&usage["input_tokens"]),
            cache.cached_tokens,
            cache.cache_write_tokens,
        ];
        Some(Reply {
            content,
            tool_calls,
            finish,
            model: String::new(),
            usage: Usage {
                input_tokens: input.into_iter().fold(0, u64::saturating_add),
                output_tokens: count(&usage["output_tokens"]),
            },
            cache,
            native: Value::Array(blocks),
        })
    }
}

/// Thinking counts towards `max_tokens`, and a budget for it must be below that.
fn default_max_tokens(wire: &WireRequest) -> u64 {
    let thinking = wire
        .request
        .options
        .get("thinking")
        .or(wire.model.options.get("thinking"));
    let budget = thinking.map_or(0, |thinking| count(&thinking["budget_tokens"]));
    let needed = budget.saturating_add(limits::ANSWER_TOKENS);
    if wire.quirks.has(Quirk::ShortReplies) {
        needed
    } else {
        needed.max(limits::REPLY_TOKENS)
    }
}

fn assistant_blocks(reply: &Reply) -> Vec<Value> {
    let mut blocks = match reply.native.as_array() {
        Some(native) => native.clone(),
        None => {
            let mut blocks = vec![text_part(&reply.content)];
            for call in &reply.tool_calls {
                blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.name,
                    "input": call.arguments.or_empty()}));
            }
            blocks
        }
    };
    // The service sometimes sends a blank text block, and never accepts one.
    blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
    blocks
}
