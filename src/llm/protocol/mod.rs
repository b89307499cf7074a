//! The APIs that services speak. Each only translates: it sends nothing and keeps no state.

mod anthropic;
mod body;
mod chat;
mod ollama;
mod responses;

use std::collections::BTreeSet;

use serde_json::Value;

pub use body::request_body;

use super::names::is_wire_letter;
use super::wire::WireRequest;
use crate::domain::{Api, Finish, Message, Object, Reply, RunId, ToolResult};

/// OpenAI refuses a longer id.
const CALL_ID_LENGTH: usize = 40;
/// The smallest context that a local server has by default.
const SMALL_CONTEXT: u64 = 2048;

pub trait Protocol: Sync {
    /// The path to post to. `base` is the base URL's path, without a closing slash.
    fn path(&self, base: &str) -> String;

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The request's body before `model_options` are applied. It asks for a streamed reply.
    fn body(&self, wire: &WireRequest) -> Value;

    /// Where in the body one of `model_options` goes, with dots between the keys.
    fn place_of(&self, option: &str) -> String;

    /// The value of one of `model_options` in this API's words.
    fn value_of(&self, _option: &str, value: &Value) -> Value {
        value.clone()
    }

    /// Adds an event of a stream to `whole`, which starts as null and grows into the answer as it would have come
    /// in one piece. Gives the text that is new.
    fn absorb(&self, whole: &mut Value, event: Value) -> String;

    /// Whether the stream has said that the reply is over.
    fn is_whole(&self, whole: &Value) -> bool;

    /// Reads a whole answer, or gives `None` if it does not have this API's form. The reply's `model` is left empty.
    fn read(&self, answer: &Value, ids: &mut CallIds) -> Option<Reply>;

    /// Whether the server seems to have shortened the prompt without a word.
    fn may_have_cut(&self, _wire: &WireRequest, _answer: &Value) -> bool {
        false
    }

    /// How a reply seems to have been cut off, where the server calls it complete. `body` is the request's.
    fn unstated_cut(&self, _body: &Value, _answer: &Value) -> Option<Finish> {
        None
    }
}

pub fn of(api: Api) -> &'static dyn Protocol {
    match api {
        Api::OpenAi => &chat::ChatCompletions,
        Api::Responses => &responses::Responses,
        Api::Anthropic => &anthropic::Messages,
        Api::Ollama => &ollama::Ollama,
    }
}

/// The ids that a conversation has used. Local servers give empty and repeated ones.
pub struct CallIds(BTreeSet<String>);

impl CallIds {
    pub fn taken_in(messages: &[Message]) -> Self {
        let calls = messages
            .iter()
            .filter_map(Message::reply)
            .flat_map(|reply| &reply.tool_calls);
        Self(calls.map(|call| call.id.clone()).collect())
    }

    /// Gives the id that the service chose if it is legal and unused, and otherwise a new one.
    fn claim(&mut self, given: &Value) -> String {
        let is_legal =
            |id: &&str| (1..=CALL_ID_LENGTH).contains(&id.len()) && id.chars().all(is_wire_letter);
        match given.as_str().filter(is_legal) {
            Some(id) if self.0.insert(id.to_owned()) => id.to_owned(),
            _ => format!("call_{}", RunId::generate()),
        }
    }
}

/// Whether this many tokens seem to fill a context. Nearly every context's size is a power of two, and hardly any
/// conversation's is by chance.
fn fills_a_context(tokens: u64) -> bool {
    tokens >= SMALL_CONTEXT && tokens.is_power_of_two()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A call's result as text, for the APIs that have no flag for a failed call.
fn result_text(result: &ToolResult) -> String {
    if result.is_error {
        format!("Error: {}", result.content)
    } else {
        result.content.clone()
    }
}

/// A field to write to. Unlike indexing, it does not panic at what a broken server sends.
fn field<'a>(object: &'a mut Value, name: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = Object::new().into();
    }
    &mut object[name]
}

/// The items of `value`, which is first made an empty list if it is anything else.
fn list(value: &mut Value) -> &mut Vec<Value> {
    match value {
        Value::Array(items) => items,
        other => {
            *other = Value::Array(Vec::new());
            list(other)
        }
    }
}

/// Adds a piece of a streamed object: text that is written bit by bit grows, and anything else is replaced.
fn grow(whole: &mut Value, piece: Value) {
    const GROWING: [&str; 9] = [
        "content",
        "text",
        "refusal",
        "arguments",
        "partial_json",
        "thinking",
        "reasoning",
        "reasoning_content",
        "summary",
    ];
    let Value::Object(piece) = piece else { return };
    for (name, new) in piece {
        match (field(whole, &name), new) {
            (_, Value::Null) => {}
            (Value::String(old), Value::String(new))
                if GROWING.contains(&name.as_str()) || new.is_empty() =>
            {
                old.push_str(&new)
            }
            (old @ Value::Object(_), new @ Value::Object(_)) => grow(old, new),
            (Value::Array(parts), Value::Array(new)) => {
                for part in new {
                    add_part(parts, part);
                }
            }
            // Mistral's content is a list of parts while the model thinks, and plain text afterwards.
            (Value::Array(parts), Value::String(new)) => add_part(parts, text_part(&new)),
            (old, new) => *old = new,
        }
    }
}

/// Adds a streamed part to a list. One with the same type and index as the last part continues that.
fn add_part(parts: &mut Vec<Value>, part: Value) {
    let continues = |last: &&mut Value| {
        ["text", "thinking", "summary"]
            .iter()
            .any(|name| last.get(name).is_some())
            && ["type", "index"]
                .iter()
                .all(|name| last[name] == part[name])
    };
    match parts.last_mut().filter(continues) {
        Some(last) => grow(last, part),
        None => parts.push(part),
    }
}

fn text_part(text: &str) -> Value {
    serde_json::json!({"type": "text", "text": text})
}
