//! What the real services refuse. Local servers let much of this pass, so they cannot show a client to be right.

use std::collections::BTreeSet;

use serde_json::Value;

use super::seen::{items, text};
use super::{Api, Seen};

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($complaint:tt)+) => {
        if !$condition {
            return Err(format!($($complaint)+));
        }
    };
}

pub fn signature(thought: &str) -> String {
    format!("signed:{}", thought.bytes().map(u64::from).sum::<u64>())
}

pub fn check(request: &Seen) -> Verdict {
    let (path, fields): (_, &[&str]) = match request.api {
        Api::OpenAi => (
            "/v1/chat/completions",
            &[
                "messages",
                "max_completion_tokens",
                "max_tokens",
                "stream_options",
                "reasoning_effort",
                "temperature",
            ],
        ),
        Api::Anthropic => (
            "/v1/messages",
            &[
                "messages",
                "max_tokens",
                "system",
                "cache_control",
                "thinking",
                "output_config",
                "temperature",
            ],
        ),
        Api::Responses => (
            "/v1/responses",
            &[
                "input",
                "instructions",
                "max_output_tokens",
                "store",
                "include",
                "reasoning",
                "temperature",
            ],
        ),
        Api::Ollama => (
            "/api/chat",
            &["messages", "options", "truncate", "shift", "think"],
        ),
    };
    only_fields(
        &request.body,
        &[fields, &["model", "tools", "stream"]].concat(),
    )?;
    for item in items(&request.body["input"])
        .iter()
        .filter(|item| item["type"] == "reasoning")
    {
        require!(
            !text(&item["encrypted_content"]).is_empty(),
            "no item {} is stored",
            item["id"]
        );
    }
    require!(
        request.request_line.starts_with(&format!("POST {path} ")),
        "no route for {}",
        request.request_line
    );
    require!(
        request.header("content-type") == Some("application/json"),
        "the body is not declared as JSON"
    );
    require!(
        request.api != Api::Anthropic || request.header("anthropic-version").is_some(),
        "no anthropic-version"
    );
    check_body(request.api, &request.plain)
}

pub fn check_body(api: Api, body: &Value) -> Verdict {
    require!(!text(&body["model"]).is_empty(), "model is required");
    require!(!items(&body["messages"]).is_empty(), "messages is required");
    require!(
        body.get("tools").is_none() || !items(&body["tools"]).is_empty(),
        "tools must not be empty"
    );
    let mut names = BTreeSet::new();
    for tool in items(&body["tools"]) {
        require!(
            api == Api::Anthropic || tool["type"] == "function",
            "a tool's type must be function"
        );
        let (tool, schema) = if api != Api::Anthropic {
            (&tool["function"], "parameters")
        } else {
            (tool, "input_schema")
        };
        only_fields(tool, &["name", "description", schema])?;
        check_word(&tool["name"], 64)?;
        require!(
            names.insert(text(&tool["name"])),
            "tool names must be unique: {}",
            tool["name"]
        );
        check_schema(&tool[schema])?;
    }
    if api == Api::Anthropic {
        check_anthropic(body)
    } else {
        check_openai(body)
    }
}

fn only_fields(object: &Value, allowed: &[&str]) -> Verdict {
    let unknown = object
        .as_object()
        .into_iter()
        .flatten()
        .find(|(field, _)| !allowed.contains(&field.as_str()));
    unknown.map_or(Ok(()), |(field, _)| Err(format!("unknown field {field}")))
}

fn check_word(word: &Value, longest: usize) -> Verdict {
    let is_legal = text(word)
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require!(
        is_legal && (1..=longest).contains(&text(word).len()),
        "{word} must match ^[a-zA-Z0-9_-]{{1,{longest}}}$"
    );
    Ok(())
}

fn check_schema(schema: &Value) -> Verdict {
    require!(
        schema["type"] == "object" && schema["properties"].is_object(),
        "not an object's schema: {schema}"
    );
    for keyword in ["oneOf", "anyOf", "allOf"] {
        require!(
            schema.get(keyword).is_none(),
            "{keyword} is not supported at the top of a schema"
        );
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        check_word(&name.replace('.', "_").into(), 64)?;
        require!(
            !property["type"].to_string().contains("array") || property.get("items").is_some(),
            "array {name} has no items"
        );
    }
    Ok(())
}

/// Calls that still need their result.
#[derive(Default)]
struct Pairing<'a> {
    used: BTreeSet<&'a str>,
    open: BTreeSet<&'a str>,
}

impl<'a> Pairing<'a> {
    fn call(&mut self, id: &'a Value, name: &Value) -> Verdict {
        check_word(id, 40)?;
        require!(self.used.insert(text(id)), "call ids must be unique: {id}");
        self.open.insert(text(id));
        check_word(name, 64)
    }

    fn result(&mut self, id: &Value) -> Verdict {
        require!(
            self.open.remove(text(id)),
            "the result for {id} answers no call in the reply before it"
        );
        Ok(())
    }

    fn settled(&self) -> Verdict {
        require!(
            self.open.is_empty(),
            "no result directly follows the calls {:?}",
            self.open
        );
        Ok(())
    }
}

fn check_openai(body: &Value) -> Verdict {
    let mut pairing = Pairing::default();
    for message in items(&body["messages"]) {
        let calls = items(&message["tool_calls"]);
        require!(
            message["content"].is_string() || !calls.is_empty(),
            "content is required: {message}"
        );
        match text(&message["role"]) {
            "tool" => pairing.result(&message["tool_call_id"])?,
            "system" | "user" | "assistant" => pairing.settled()?,
            role => return Err(format!("unknown role {role}")),
        }
        only_fields(
            message,
            &[
                "role",
                "content",
                "tool_calls",
                "tool_call_id",
                "reasoning_content",
                "reasoning",
                "reasoning_details",
            ],
        )?;
        require!(
            message.get("tool_calls").is_none() || !calls.is_empty(),
            "tool_calls must not be empty"
        );
        for call in calls {
            let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
            require!(
                arguments.is_ok_and(|value| value.is_object()),
                "arguments must be an object as text: {call}"
            );
            require!(call["type"] == "function", "a call's type must be function");
            pairing.call(&call["id"], &call["function"]["name"])?;
        }
    }
    pairing.settled()
}

fn check_anthropic(body: &Value) -> Verdict {
    require!(body["max_tokens"].is_u64(), "max_tokens is required");
    require!(
        body["messages"][0]["role"] == "user",
        "the first message must be the user's"
    );
    let mut pairing = Pairing::default();
    for message in items(&body["messages"]) {
        only_fields(message, &["role", "content"])?;
        let role = text(&message["role"]);
        let content = &message["content"];
        require!(matches!(role, "user" | "assistant"), "unknown role {role}");
        require!(
            !items(content).is_empty() || !text(content).is_empty(),
            "content must not be empty"
        );
        let results = items(content)
            .iter()
            .take_while(|block| role == "user" && block["type"] == "tool_result");
        let mut answered = 0;
        for block in results {
            require!(
                block["is_error"] != true || !text(&block["content"]).is_empty(),
                "an error needs content"
            );
            pairing.result(&block["tool_use_id"])?;
            answered += 1;
        }
        pairing.settled()?;
        for block in &items(content)[answered..] {
            match (role, text(&block["type"])) {
                (_, "text") => {
                    require!(
                        !text(&block["text"]).trim().is_empty(),
                        "text blocks must not be blank"
                    )
                }
                ("assistant", "thinking") => {
                    require!(
                        block["signature"] == signature(text(&block["thinking"])),
                        "thinking was altered"
                    );
                }
                ("assistant", "tool_use") => {
                    require!(
                        block["input"].is_object(),
                        "a call's input must be an object: {block}"
                    );
                    pairing.call(&block["id"], &block["name"])?;
                }
                _ => return Err(format!("this block cannot stand here: {block}")),
            }
        }
    }
    pairing.settled()
}
