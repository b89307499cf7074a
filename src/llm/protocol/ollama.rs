//! Ollama's own API. Only through this one can it be told to refuse a prompt that it would otherwise shorten.

use serde_json::{Value, json};

use super::{CallIds, Protocol, chat, count, grow, result_text, text};
use crate::domain::{CacheUse, Finish, Message, Reply, Usage};
use crate::llm::thoughts;
use crate::llm::wire::WireRequest;

pub struct Ollama;

impl Protocol for Ollama {
    fn path(&self, base: &str) -> String {
        format!("{}/api/chat", base.trim_end_matches("/v1"))
    }

    fn body(&self, wire: &WireRequest) -> Value {
        let calls = || {
            wire.messages
                .iter()
                .filter_map(Message::reply)
                .flat_map(|reply| &reply.tool_calls)
        };
        let messages = wire.messages.iter().map(|message| match message {
            Message::System { content } => json!({"role": "system", "content": content}),
            Message::User { content } => json!({"role": "user", "content": content}),
            Message::Assistant(reply) => {
                let calls = reply.tool_calls.iter().map(|call| {
                    json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments.or_empty()}})
                });
                json!({"role": "assistant", "content": reply.content, "thinking": text(&reply.native),
                    "tool_calls": calls.collect::<Value>()})
            }
            Message::Tool(result) => {
                let name = calls().find(|call| call.id == result.tool_call_id).map(|call| &call.name);
                json!({"role": "tool", "tool_call_id": result.tool_call_id, "tool_name": name,
                    "content": result_text(result)})
            }
        });
        let mut body = json!({"model": wire.model.id, "messages": messages.collect::<Value>(),
            "stream": true, "truncate": false, "shift": false});
        if let Some(max_tokens) = wire.request.max_tokens {
            body["options"] = json!({"num_predict": max_tokens});
        }
        if !wire.tools.is_empty() {
            body["tools"] = chat::functions(wire);
        }
        body
    }

    fn place_of(&self, option: &str) -> String {
        match option {
            "reasoning_effort" => "think".into(),
            "think" | "keep_alive" | "format" | "options" | "stream" => option.into(),
            _ => format!("options.{option}"),
        }
    }

    fn value_of(&self, option: &str, value: &Value) -> Value {
        match (option, text(value)) {
            ("reasoning_effort", "none") => json!(false),
            ("reasoning_effort", "minimal") => json!("low"),
            ("reasoning_effort", "xhigh") => json!("max"),
            _ => value.clone(),
        }
    }

    fn absorb(&self, whole: &mut Value, event: Value) -> String {
        let new = text(&event["message"]["content"]).to_owned();
        grow(whole, event);
        new
    }

    fn is_whole(&self, whole: &Value) -> bool {
        whole["done"] == true
    }

    fn read(&self, answer: &Value, ids: &mut CallIds) -> Option<Reply> {
        let message = answer
            .get("message")
            .filter(|message| message.is_object())?;
        let tool_calls = chat::read_calls(message, ids);
        let finish = match text(&answer["done_reason"]) {
            "length" => Finish::CutOff,
            "stop" if tool_calls.is_empty() => Finish::Answered,
            "stop" => Finish::Calls,
            _ => Finish::Unusable,
        };
        Some(Reply {
            content: thoughts::answer_in(text(&message["content"])).to_owned(),
            tool_calls,
            finish,
            model: String::new(),
            usage: Usage {
                input_tokens: count(&answer["prompt_eval_count"]),
                output_tokens: count(&answer["eval_count"]),
            },
            cache: CacheUse::default(),
            native: message["thinking"].clone(),
        })
    }
}
