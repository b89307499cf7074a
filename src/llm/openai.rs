//! OpenAI's chat completions, which Ollama, llama.cpp, vLLM and OpenRouter speak too.

use serde_json::{Value, json};

use super::client::{CallIds, acceptable_schema, legal_name};
use super::{Model, Request};
use crate::domain::{Arguments, Finish, Message, Object, Reply, ToolCall, Usage};

/// Fields in which compatible services put a model's reasoning, and expect it back beside its calls.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning_details"];

pub fn request_body(model: &Model, request: Request) -> Value {
    let messages = request.messages.iter().map(|message| match message {
        Message::System { content } => json!({"role": "system", "content": content}),
        Message::User { content } => json!({"role": "user", "content": content}),
        Message::Assistant(reply) => assistant_message(model, reply),
        Message::Tool(result) => {
            // This API has no flag for a failed call.
            let content = format!("{}{}", if result.is_error { "Error: " } else { "" }, result.content);
            json!({"role": "tool", "tool_call_id": result.tool_call_id, "content": content})
        }
    });
    let mut body = json!({"model": model.id, "messages": messages.collect::<Value>()});
    if let Some(max_tokens) = request.max_tokens {
        // Ollama ignores the current name, and OpenAI's reasoning models refuse the old one.
        body[if model.is_ollama() { "max_tokens" } else { "max_completion_tokens" }] = json!(max_tokens);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description,
                "parameters": acceptable_schema(&tool.input_schema)}})
        });
        body["tools"] = tools.collect();
    }
    body
}

fn assistant_message(model: &Model, reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.content});
    if reply.tool_calls.is_empty() {
        return message;
    }
    if reply.content.is_empty() {
        message["content"] = Value::Null;
    }
    let calls = reply.tool_calls.iter().map(|call| {
        json!({"id": call.id, "type": "function",
            "function": {"name": legal_name(&call.name), "arguments": call.arguments.or_empty().to_string()}})
    });
    message["tool_calls"] = calls.collect();
    for (field, value) in
        reply.native.as_object().filter(|_| reply.model == model.to_string()).into_iter().flatten()
    {
        message[field] = value.clone();
    }
    message
}

pub fn read_reply(model: &Model, body: &Value, ids: &mut CallIds) -> Option<Reply> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| ToolCall {
        id: ids.claim(&call["id"]),
        name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
        arguments: Arguments::read(&call["function"]["arguments"]),
    });
    let tool_calls: Vec<ToolCall> = calls.collect();
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let finish = match choice["finish_reason"].as_str().unwrap_or_default() {
        _ if refusal.is_some() => Finish::Refused,
        "content_filter" => Finish::Refused,
        "length" => Finish::CutOff,
        "model_length" => Finish::ContextFull,
        "error" | "abort" => Finish::Unusable,
        // Several servers say `stop` beside their calls.
        _ if !tool_calls.is_empty() => Finish::Calls,
        _ => Finish::Answered,
    };
    let reasoning: Object = REASONING_FIELDS
        .into_iter()
        .filter(|field| !message[field].is_null())
        .map(|field| (field.to_owned(), message[field].clone()))
        .collect();
    let count = |field: &str| body["usage"][field].as_u64().unwrap_or(0);
    Some(Reply {
        content: refusal.map_or_else(|| answer_text(&message["content"]), str::to_owned),
        tool_calls,
        finish,
        model: model.to_string(),
        usage: Usage { input_tokens: count("prompt_tokens"), output_tokens: count("completion_tokens") },
        native: if reasoning.is_empty() { Value::Null } else { Value::Object(reasoning) },
    })
}

/// Content is text, a list of parts or null. Local reasoning models open it with their thoughts.
fn answer_text(content: &Value) -> String {
    let text: String = match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    match text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>")) {
        Some((_, answer)) => answer.trim_start().to_owned(),
        None => text,
    }
}
