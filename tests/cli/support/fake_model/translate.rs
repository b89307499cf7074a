//! Between a chat completion and the two APIs that differ from it mostly in spelling.

use serde_json::{Value, json};

use super::Api;
use super::seen::{items, text};

pub fn request(api: Api, body: &Value) -> Value {
    let mut plain = body.clone();
    match api {
        Api::OpenAi | Api::Anthropic => {}
        Api::Responses => {
            plain["messages"] = messages_of_responses(body).into();
            for tool in plain
                .get_mut("tools")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                *tool = json!({"type": tool["type"], "function":
                    {"name": tool["name"], "description": tool["description"], "parameters": tool["parameters"]}});
            }
        }
        Api::Ollama => {
            plain["messages"] = items(&body["messages"])
                .iter()
                .map(message_of_ollama)
                .collect()
        }
    }
    plain
}

fn call(id: &Value, name: &Value, arguments: &Value) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn messages_of_responses(body: &Value) -> Vec<Value> {
    let system = body
        .get("instructions")
        .map(|content| json!({"role": "system", "content": content}));
    let mut messages = Vec::from_iter(system);
    for item in items(&body["input"]) {
        match text(&item["type"]) {
            "reasoning" => {}
            "function_call_output" => messages.push(
                json!({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}),
            ),
            "function_call" => {
                if messages
                    .last()
                    .is_none_or(|last| last["role"] != "assistant")
                {
                    messages.push(json!({"role": "assistant"}));
                }
                let calls = &mut messages.last_mut().unwrap()["tool_calls"];
                let new = call(&item["call_id"], &item["name"], &item["arguments"]);
                *calls = items(calls).iter().cloned().chain([new]).collect();
            }
            _ => {
                let content = item["content"]
                    .get(0)
                    .map_or(&item["content"], |part| &part["text"]);
                messages.push(json!({"role": item["role"], "content": content}));
            }
        }
    }
    messages
}

fn message_of_ollama(own: &Value) -> Value {
    let mut message = json!({"role": own["role"], "content": own["content"], "tool_call_id": own["tool_call_id"]});
    let as_call = |it: &Value| {
        call(
            &it["id"],
            &it["function"]["name"],
            &it["function"]["arguments"].to_string().into(),
        )
    };
    if !items(&own["tool_calls"]).is_empty() {
        message["tool_calls"] = items(&own["tool_calls"]).iter().map(as_call).collect();
    }
    message
}

pub fn answer(api: Api, completion: Value) -> Value {
    let message = &completion["choices"][0]["message"];
    let usage = &completion["usage"];
    let finish = text(&completion["choices"][0]["finish_reason"]);
    let calls = items(&message["tool_calls"]).iter();
    match api {
        Api::OpenAi | Api::Anthropic => completion.clone(),
        Api::Responses => {
            let thought = message.get("reasoning_content");
            let thought = thought
                .map(|it| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": it}));
            let said = message["content"].as_str().map(|said| {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said}]})
            });
            let calls = calls.map(|it| {
                json!({"type": "function_call", "call_id": it["id"], "name": it["function"]["name"],
                    "arguments": it["function"]["arguments"]})
            });
            let is_complete = matches!(finish, "stop" | "tool_calls");
            json!({"status": if is_complete { "completed" } else { "incomplete" }, "error": null,
                "incomplete_details": (!is_complete).then(|| json!({"reason": finish.replace("length", "max_output_tokens")})),
                "output": thought.into_iter().chain(said).chain(calls).collect::<Value>(),
                "usage": {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}})
        }
        Api::Ollama => {
            let calls = calls.map(|it| {
                let written = &it["function"]["arguments"];
                let arguments = serde_json::from_str(text(written)).unwrap_or_else(|_| written.clone());
                json!({"id": it["id"], "function": {"name": it["function"]["name"], "arguments": arguments}})
            });
            json!({"message": {"role": "assistant", "content": text(&message["content"]),
                    "thinking": message["reasoning_content"], "tool_calls": calls.collect::<Value>()},
                "done": true, "done_reason": finish.replace("tool_calls", "stop"),
                "prompt_eval_count": usage["prompt_tokens"], "eval_count": usage["completion_tokens"]})
        }
    }
}
