//! A fake model's answer as each API streams it.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Api;
use super::seen::{items, text};

/// An odd size, so that events and letters are split between chunks.
const CHUNK_BYTES: usize = 61;

#[derive(Clone, Default)]
pub struct Manner {
    pub halfway: Option<Arc<dyn Fn() + Send + Sync>>,
    pub ending: Option<Vec<Value>>,
    pub is_all_given: bool,
}

pub fn write(writer: &mut impl Write, api: Api, answer: &str, manner: &Manner) -> io::Result<()> {
    let answer = &serde_json::from_str(answer)?;
    let events = match api {
        _ if manner.is_all_given => Vec::new(),
        Api::OpenAi => of_chat(answer),
        Api::Anthropic => of_anthropic(answer),
        Api::Responses => of_responses(answer),
        Api::Ollama => of_ollama(answer),
    };
    let kind = if api == Api::Ollama {
        "application/x-ndjson"
    } else {
        "text/event-stream; charset=utf-8"
    };
    write!(
        writer,
        "HTTP/1.1 200 Fake\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n"
    )?;
    let framed = |events: &[Value]| -> String {
        let frame = |event: &Value| match api {
            Api::Ollama => format!("{event}\n"),
            Api::OpenAi => format!(": still here\n\ndata: {event}\n\n"),
            _ => format!("event: {}\r\ndata: {event}\r\n\r\n", text(&event["type"])),
        };
        events.iter().map(frame).collect()
    };
    let (first, second) = events.split_at(events.len() / 2);
    send(writer, &framed(first))?;
    manner.halfway.iter().for_each(|action| action());
    send(writer, &framed(manner.ending.as_deref().unwrap_or(second)))?;
    send(
        writer,
        if api == Api::OpenAi {
            "data: [DONE]\n\n"
        } else {
            ""
        },
    )?;
    writer.write_all(b"0\r\n\r\n")
}

fn send(writer: &mut impl Write, events: &str) -> io::Result<()> {
    let chunks = events.as_bytes().chunks(CHUNK_BYTES);
    let chunked = chunks
        .flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    writer.write_all(&chunked.collect::<Vec<u8>>())?;
    writer.flush()
}

/// Splits a text into pieces of three letters each, or into eight pieces if it is long.
fn pieces(whole: &Value) -> Vec<String> {
    let letters: Vec<char> = text(whole).chars().collect();
    letters
        .chunks(3.max(letters.len() / 8))
        .map(String::from_iter)
        .collect()
}

fn of_chat(answer: &Value) -> Vec<Value> {
    let choice = &answer["choices"][0];
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    for field in ["reasoning_content", "content"] {
        deltas.extend(
            pieces(&choice["message"][field])
                .into_iter()
                .map(|piece| json!({field: piece})),
        );
    }
    for (index, call) in items(&choice["message"]["tool_calls"]).iter().enumerate() {
        let start = json!({"index": index, "id": call["id"], "type": "function",
            "function": {"name": call["function"]["name"], "arguments": ""}});
        let rest = pieces(&call["function"]["arguments"]).into_iter();
        let rest = rest.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend(
            [start]
                .into_iter()
                .chain(rest)
                .map(|part| json!({"tool_calls": [part]})),
        );
    }
    let chunks = deltas
        .into_iter()
        .map(|delta| json!({"choices": [{"delta": delta, "finish_reason": null}], "usage": null}));
    let finish = json!({"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]});
    chunks
        .chain([finish, json!({"choices": [], "usage": answer["usage"]})])
        .collect()
}

fn of_anthropic(answer: &Value) -> Vec<Value> {
    let usage = json!({"input_tokens": answer["usage"]["input_tokens"], "output_tokens": 1});
    let message = json!({"role": "assistant", "content": [], "stop_reason": null, "usage": usage});
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "ping"}),
    ];
    for (index, block) in items(&answer["content"]).iter().enumerate() {
        let (own, kind, field, empty) = match text(&block["type"]) {
            "tool_use" => ("input", "input_json_delta", "partial_json", json!({})),
            "thinking" => ("thinking", "thinking_delta", "thinking", json!("")),
            _ => ("text", "text_delta", "text", json!("")),
        };
        let mut start = block.clone();
        let whole = std::mem::replace(&mut start[own], empty);
        let whole = if whole.is_string() {
            whole
        } else {
            whole.to_string().into()
        };
        let signature = start.get_mut("signature").map(
            |it| json!({"type": "signature_delta", "signature": std::mem::replace(it, json!(""))}),
        );
        let deltas = pieces(&whole)
            .into_iter()
            .map(|piece| json!({"type": kind, field: piece}))
            .chain(signature);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"input_tokens": null, "output_tokens": answer["usage"]["output_tokens"]});
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": answer["stop_reason"]}, "usage": usage}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}

fn of_responses(answer: &Value) -> Vec<Value> {
    let mut events = vec![
        json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}),
    ];
    for item in items(&answer["output"]) {
        let deltas = pieces(&item["content"][0]["text"]).into_iter();
        events.extend(
            deltas.map(|delta| json!({"type": "response.output_text.delta", "delta": delta})),
        );
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    events
        .push(json!({"type": format!("response.{}", text(&answer["status"])), "response": answer}));
    events
}

fn of_ollama(answer: &Value) -> Vec<Value> {
    let mut events = Vec::new();
    let mut last = answer.clone();
    for field in ["thinking", "content"] {
        let pieces = pieces(&last["message"][field].take()).into_iter();
        events.extend(
            pieces.map(
                |piece| json!({"message": {"role": "assistant", field: piece}, "done": false}),
            ),
        );
    }
    let calls = items(&last["message"]["tool_calls"].take()).to_vec();
    events.extend(
        calls
            .into_iter()
            .map(|call| json!({"message": {"content": "", "tool_calls": [call]}, "done": false})),
    );
    events.push(last);
    events
}
