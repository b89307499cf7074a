//! OpenAI's chat completions, which most other services and local servers speak too.

use serde_json::{Value, json};

use super::{
    CallIds, Protocol, SMALL_CONTEXT, count, field, fills_a_context, grow, items, list,
    result_text, text,
};
use crate::domain::{Arguments, CacheUse, Finish, Message, Object, Reply, ToolCall, Usage};
use crate::llm::quirk::Quirk;
use crate::llm::thoughts;
use crate::llm::wire::WireRequest;

/// A field of a reply or a call with one of these in its name holds what the service wants back.
const KEPT: [&str; 5] = [
    "reasoning",
    "thinking",
    "signature",
    "extra_content",
    "provider_specific",
];
/// The finish reasons that mean a whole reply: OpenAI's, and those of TGI, Together and gateways to Claude.
const WHOLE: [&str; 8] = [
    "stop",
    "tool_calls",
    "function_call",
    "eos",
    "eos_token",
    "stop_sequence",
    "end_turn",
    "tool_use",
];
/// The stand-in signature that Google documents for a call that its model did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn path(&self, base: &str) -> String {
        format!("{base}/chat/completions")
    }

    fn body(&self, wire: &WireRequest) -> Value {
        let messages = wire.messages.iter().map(|message| match message {
            Message::System { content } => json!({"role": "system", "content": content}),
            Message::User { content } => json!({"role": "user", "content": content}),
            Message::Assistant(reply) => assistant_message(wire, reply),
            Message::Tool(result) => {
                json!({"role": "tool", "tool_call_id": call_id(wire, &result.tool_call_id), "content": result_text(result)})
            }
        });
        let mut body = json!({"model": wire.model.id, "messages": messages.collect::<Value>(),
            "stream": true, "stream_options": {"include_usage": true}});
        if let Some(max_tokens) = wire.request.max_tokens {
            // The older name goes first: services that want the newer one say so, whereas several ignore the newer one.
            let name = if wire.quirks.has(Quirk::CompletionTokens) {
                "max_completion_tokens"
            } else {
                "max_tokens"
            };
            body[name] = json!(max_tokens);
        }
        if !wire.tools.is_empty() {
            body["tools"] = functions(wire);
        }
        if wire.quirks.has(Quirk::NoReasoning) {
            body["reasoning_effort"] = json!("none");
        }
        body
    }

    fn place_of(&self, option: &str) -> String {
        option.into()
    }

    fn absorb(&self, whole: &mut Value, mut event: Value) -> String {
        let mut choice = list(field(&mut event, "choices"))
            .drain(..)
            .next()
            .unwrap_or_default();
        let mut delta = field(&mut choice, "delta").take();
        let new = content_text(&delta["content"]);
        let calls = field(&mut delta, "tool_calls").take();
        grow(whole, event);
        let choices = list(field(whole, "choices"));
        choices.resize(1, Value::Null);
        grow(
            &mut choices[0],
            json!({"finish_reason": choice["finish_reason"], "message": {}}),
        );
        let message = field(&mut choices[0], "message");
        grow(message, delta);
        for piece in items(&calls) {
            add_to_call(list(field(message, "tool_calls")), piece);
        }
        new
    }

    fn is_whole(&self, whole: &Value) -> bool {
        !text(&whole["choices"][0]["finish_reason"]).is_empty()
    }

    fn read(&self, answer: &Value, ids: &mut CallIds) -> Option<Reply> {
        let choice = &answer["choices"][0];
        let message = choice
            .get("message")
            .filter(|message| message.is_object())?;
        let tool_calls = read_calls(message, ids);
        let refusal = message["refusal"]
            .as_str()
            .filter(|refusal| !refusal.is_empty());
        let finish = match text(&choice["finish_reason"]).to_lowercase().as_str() {
            reason if refusal.is_some() || reason.starts_with("content_filter") => Finish::Refused,
            "length" => Finish::CutOff,
            "model_length" => Finish::ContextFull,
            reason if !WHOLE.contains(&reason) => Finish::Unusable,
            // Several servers say `stop` beside their calls.
            _ if !tool_calls.is_empty() => Finish::Calls,
            _ => Finish::Answered,
        };

        let usage = usage_of(answer);
        let input_tokens = count(&usage["prompt_tokens"]);
        let details = &usage["prompt_tokens_details"];
        // Gemini counts thinking only in the total.
        let beyond_input = count(&usage["total_tokens"]).saturating_sub(input_tokens);
        Some(Reply {
            content: refusal
                .unwrap_or(thoughts::answer_in(&content_text(&message["content"])))
                .to_owned(),
            native: native_parts(message, &tool_calls),
            tool_calls,
            finish,
            model: String::new(),
            usage: Usage {
                input_tokens,
                output_tokens: count(&usage["completion_tokens"]).max(beyond_input),
            },
            cache: CacheUse {
                cached_tokens: count(&details["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cache_write_tokens: count(&details["cache_write_tokens"]),
            },
        })
    }

    /// Through this API, Ollama cannot be told to refuse a long prompt. It drops whole messages, so that fewer tokens
    /// are read than there were words, or it cuts the last one to fill its context exactly.
    fn may_have_cut(&self, wire: &WireRequest, answer: &Value) -> bool {
        if !wire.model.is_ollama() && answer["system_fingerprint"] != "fp_ollama" {
            return false;
        }
        let read = count(&usage_of(answer)["prompt_tokens"]);
        let least_tokens = |word: &str| word.len().div_ceil(16) as u64;
        let least: u64 = wire
            .messages
            .iter()
            .flat_map(|message| message.text().split_whitespace())
            .map(least_tokens)
            .sum();
        let is_full = fills_a_context(read) || fills_a_context(read.saturating_add(1));
        is_full || (least > SMALL_CONTEXT && (1..least).contains(&read))
    }
}

/// The parts of `message` and of its calls that the service wants back with the next request, or null.
fn native_parts(message: &Value, tool_calls: &[ToolCall]) -> Value {
    let mut own = kept(message);
    let calls: Vec<Object> = items(&message["tool_calls"]).iter().map(kept).collect();
    if items(&message["content"])
        .iter()
        .any(|part| part["type"] == "thinking")
    {
        own.insert("content".into(), message["content"].clone());
    }
    if own.is_empty() && calls.iter().all(Object::is_empty) {
        return Value::Null;
    }

    let mut native = json!({"message": own, "calls": calls});
    for (given, call) in items(&message["tool_calls"]).iter().zip(tool_calls) {
        // Of several calls with one id, the first keeps it, and with it whatever refers to it.
        let given = text(&given["id"]);
        if tool_calls.iter().all(|call| call.id != given) {
            rename_call(&mut native, given, &call.id);
        }
    }
    native
}

pub fn functions(wire: &WireRequest) -> Value {
    let functions = wire.tools.iter().map(|tool| {
        json!({"type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}})
    });
    functions.collect()
}

pub fn read_calls(message: &Value, ids: &mut CallIds) -> Vec<ToolCall> {
    let calls = items(&message["tool_calls"]).iter().map(|call| ToolCall {
        id: ids.claim(&call["id"]),
        name: text(&call["function"]["name"]).to_owned(),
        arguments: Arguments::read(&call["function"]["arguments"]),
    });
    calls.collect()
}

fn assistant_message(wire: &WireRequest, reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.content});
    if !reply.tool_calls.is_empty() {
        let calls = reply.tool_calls.iter().enumerate().map(|(index, call)| {
            let mut written = json!({"id": call_id(wire, &call.id), "type": "function",
                "function": {"name": call.name, "arguments": call.arguments.or_empty().to_string()}});
            if index == 0 && wire.quirks.has(Quirk::SignedCalls) {
                written["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
            }
            restore(&mut written, &reply.native["calls"][index]);
            written
        });
        message["tool_calls"] = calls.collect();
        if reply.content.is_empty() {
            message["content"] = Value::Null;
        }
    }
    if wire.quirks.has(Quirk::ReasonedReplies) {
        message["reasoning_content"] = json!("");
    }
    restore(&mut message, &reply.native["message"]);
    for call in &reply.tool_calls {
        rename_call(&mut message, &call.id, &call_id(wire, &call.id));
    }
    message
}

/// Replaces a call's id throughout `part`. OpenRouter ties Gemini's signature to its call by that id.
fn rename_call(part: &mut Value, old: &str, new: &str) {
    match part {
        Value::Array(parts) => {
            for part in parts {
                rename_call(part, old, new);
            }
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                if (name == "id" || name.ends_with("_id")) && !old.is_empty() && value == old {
                    *value = new.into();
                } else {
                    rename_call(value, old, new);
                }
            }
        }
        _ => {}
    }
}

fn call_id(wire: &WireRequest, id: &str) -> String {
    let is_short = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_short || !wire.quirks.has(Quirk::ShortIds) {
        return id.to_owned();
    }
    format!("{:.9}", crate::text::digest(id))
}

/// The fields of `object` that `KEPT` names.
fn kept(object: &Value) -> Object {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|name, value| !value.is_null() && KEPT.iter().any(|word| name.contains(word)));
    fields
}

fn restore(object: &mut Value, kept: &Value) {
    if let Some(fields) = kept.as_object() {
        for (name, value) in fields {
            object[name] = value.clone();
        }
    }
}

/// Adds a streamed piece to the call that it continues, or starts a new call. Gemini gives its calls no `index`, or
/// the same to all, so a name under another id starts a call too.
fn add_to_call(calls: &mut Vec<Value>, piece: &Value) {
    let id = text(&piece["id"]);
    let is_named = !text(&piece["function"]["name"]).is_empty();
    let is_other = |call: &Value| {
        if id.is_empty() {
            piece["index"].is_null()
        } else {
            call["id"] != id
        }
    };
    let earlier = calls
        .iter_mut()
        .rfind(|call| piece["index"].is_null() || call["index"] == piece["index"]);
    match earlier {
        Some(call) if !(is_named && is_other(call)) => grow(call, piece.clone()),
        _ => calls.push(piece.clone()),
    }
}

/// The text of a message's content, which may be a string, a list of parts or null.
fn content_text(content: &Value) -> String {
    items(content)
        .iter()
        .map(|part| text(&part["text"]))
        .chain([text(content)])
        .collect()
}

fn usage_of(answer: &Value) -> &Value {
    if answer["usage"].is_null() {
        &answer["x_groq"]["usage"]
    } else {
        &answer["usage"]
    }
}
