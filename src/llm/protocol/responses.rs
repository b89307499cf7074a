//! OpenAI's Responses API. Nothing is stored at the service, so each request holds the whole conversation.

use serde_json::{Value, json};

use super::{CallIds, Protocol, count, field, fills_a_context, items, list, result_text, text};
use crate::domain::{Arguments, CacheUse, Finish, Message, Reply, ToolCall, Usage};
use crate::llm::names::legal_name;
use crate::llm::thoughts;
use crate::llm::wire::WireRequest;

pub struct Responses;

impl Protocol for Responses {
    fn path(&self, base: &str) -> String {
        format!("{base}/responses")
    }

    fn body(&self, wire: &WireRequest) -> Value {
        let mut body = json!({"model": wire.model.id, "stream": true, "store": false,
            "include": ["reasoning.encrypted_content"]});
        let mut input = Vec::new();
        for message in &wire.messages {
            match message {
                Message::System { content } => body["instructions"] = json!(content),
                Message::User { content } => {
                    input.push(json!({"role": "user", "content": content}))
                }
                Message::Assistant(reply) => input.extend(assistant_items(reply)),
                Message::Tool(result) => input.push(json!({"type": "function_call_output",
                    "call_id": result.tool_call_id, "output": result_text(result)})),
            }
        }
        body["input"] = input.into();
        if let Some(max_tokens) = wire.request.max_tokens {
            body["max_output_tokens"] = json!(max_tokens);
        }
        if !wire.tools.is_empty() {
            // Left out, `strict` makes every parameter a required one.
            let tools = wire.tools.iter().map(|tool| {
                json!({"type": "function", "name": tool.name, "description": tool.description,
                    "parameters": tool.input_schema, "strict": false})
            });
            body["tools"] = tools.collect();
        }
        body
    }

    fn place_of(&self, option: &str) -> String {
        match option {
            "reasoning_effort" => "reasoning.effort".into(),
            _ => option.into(),
        }
    }

    fn absorb(&self, whole: &mut Value, mut event: Value) -> String {
        match text(&event["type"]) {
            "response.output_text.delta" => return text(&event["delta"]).to_owned(),
            "response.output_item.done" => list(field(whole, "output")).push(event["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                let mut earlier = std::mem::replace(whole, event["response"].take());
                // Some gateways do not repeat the items at the end.
                if items(&whole["output"]).is_empty() {
                    list(field(whole, "output")).append(list(field(&mut earlier, "output")));
                }
            }
            _ => {}
        }
        String::new()
    }

    fn is_whole(&self, whole: &Value) -> bool {
        whole["status"].is_string()
    }

    fn read(&self, answer: &Value, ids: &mut CallIds) -> Option<Reply> {
        let mut output = answer["output"].as_array()?.clone();
        let mut tool_calls = Vec::new();
        for item in output
            .iter_mut()
            .filter(|item| item["type"] == "function_call")
        {
            let call = ToolCall {
                id: ids.claim(&item["call_id"]),
                name: text(&item["name"]).to_owned(),
                arguments: Arguments::read(&item["arguments"]),
            };
            // This changes only a malformed item, which the service would refuse when it is sent back.
            item["call_id"] = json!(call.id);
            item["name"] = json!(legal_name(&call.name));
            item["arguments"] = json!(call.arguments.or_empty().to_string());
            tool_calls.push(call);
        }

        let mut messages: Vec<&Value> = output
            .iter()
            .filter(|item| item["type"] == "message")
            .collect();
        if messages
            .iter()
            .any(|message| message["phase"] == "final_answer")
        {
            messages.retain(|message| message["phase"] != "commentary");
        }
        let parts = || {
            messages
                .iter()
                .flat_map(|message| items(&message["content"]))
        };
        let said: String = parts().map(|part| text(&part["text"])).collect();
        let refusal: String = parts().map(|part| text(&part["refusal"])).collect();
        let finish = match (
            text(&answer["status"]),
            text(&answer["incomplete_details"]["reason"]),
        ) {
            (_, reason) if reason == "content_filter" || !refusal.is_empty() => Finish::Refused,
            (_, "max_output_tokens") => Finish::CutOff,
            ("completed", _) if tool_calls.is_empty() => Finish::Answered,
            ("completed", _) => Finish::Calls,
            _ => Finish::Unusable,
        };

        let usage = &answer["usage"];
        let details = &usage["input_tokens_details"];
        // Reasoning without its content is only the id of something that was not stored, so it cannot be sent back.
        let is_hollow = |item: &Value| {
            item["type"] == "reasoning"
                && text(&item["encrypted_content"]).is_empty()
                && items(&item["content"]).is_empty()
        };
        Some(Reply {
            content: if refusal.is_empty() {
                thoughts::answer_in(&said).to_owned()
            } else {
                refusal
            },
            tool_calls,
            finish,
            model: String::new(),
            usage: Usage {
                input_tokens: count(&usage["input_tokens"]),
                output_tokens: count(&usage["output_tokens"]),
            },
            cache: CacheUse {
                cached_tokens: count(&details["cached_tokens"]),
                cache_write_tokens: count(&details["cache_write_tokens"]),
            },
            native: if output.iter().any(is_hollow) {
                Value::Null
            } else {
                output.into()
            },
        })
    }

    /// llama.cpp calls every reply complete, and leaves out the field that would say otherwise.
    fn unstated_cut(&self, body: &Value, answer: &Value) -> Option<Finish> {
        if answer.get("incomplete_details").is_some() {
            return None;
        }
        let usage = answer.get("usage")?;
        if body["max_output_tokens"]
            .as_u64()
            .is_some_and(|most| count(&usage["output_tokens"]) >= most)
        {
            return Some(Finish::CutOff);
        }
        fills_a_context(count(&usage["total_tokens"])).then_some(Finish::ContextFull)
    }
}

fn assistant_items(reply: &Reply) -> Vec<Value> {
    if let Some(native) = reply.native.as_array() {
        return native.clone();
    }
    let mut items = Vec::new();
    if !reply.content.is_empty() {
        items.push(json!({"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": reply.content}]}));
    }
    for call in &reply.tool_calls {
        items.push(
            json!({"type": "function_call", "call_id": call.id, "name": call.name,
            "arguments": call.arguments.or_empty().to_string()}),
        );
    }
    items
}
