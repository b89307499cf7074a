//! One line of a fake model's script.

use std::sync::Arc;

use serde_json::{Value, json};

use super::stream::Manner;
use super::{Api, translate};

/// A reply costs 10 tokens in and 5 out unless `tokens` says otherwise.
#[derive(Clone, Default)]
pub struct Say {
    kind: Kind,
    text: String,
    thinking: Option<String>,
    calls: Vec<(String, Value)>,
    call_id: Option<String>,
    /// The finish reason, as OpenAI and as Anthropic spell it.
    finish: Option<(&'static str, &'static str)>,
    tokens: Option<(u64, u64)>,
    headers: String,
    manner: Manner,
    meanwhile: Option<Arc<dyn Fn() + Send + Sync>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Reply,
    Error(u16),
    Raw(u16),
    Silence,
    HangUp,
}

impl Say {
    pub fn text(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
    }

    /// `arguments` given as a JSON string are sent as they are, which is how to send malformed ones.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// An error in the API's own shape.
    pub fn error(status: u16, message: &str) -> Self {
        Self {
            kind: Kind::Error(status),
            ..Self::text(message)
        }
    }

    pub fn raw(status: u16, body: &str) -> Self {
        Self {
            kind: Kind::Raw(status),
            ..Self::text(body)
        }
    }

    /// Keeps the connection open and never answers.
    pub fn silence() -> Self {
        Self {
            kind: Kind::Silence,
            ..Self::default()
        }
    }

    pub fn hang_up() -> Self {
        Self {
            kind: Kind::HangUp,
            ..Self::default()
        }
    }

    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push((name.to_owned(), arguments));
        self
    }

    /// Gives every call of this reply the same id.
    pub fn call_ids(self, id: &str) -> Self {
        Self {
            call_id: Some(id.to_owned()),
            ..self
        }
    }

    pub fn thinking(self, thought: &str) -> Self {
        Self {
            thinking: Some(thought.to_owned()),
            ..self
        }
    }

    pub fn cut_off(self) -> Self {
        self.finish("length", "max_tokens")
    }

    pub fn finish(self, openai: &'static str, anthropic: &'static str) -> Self {
        Self {
            finish: Some((openai, anthropic)),
            ..self
        }
    }

    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self {
            tokens: Some((input, output)),
            ..self
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Runs `action` while the caller waits for this reply.
    pub fn meanwhile(self, action: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            meanwhile: Some(Arc::new(action)),
            ..self
        }
    }

    /// Runs `action` when the first half of the stream has been sent.
    pub fn halfway(mut self, action: impl Fn() + Send + Sync + 'static) -> Self {
        self.manner.halfway = Some(Arc::new(action));
        self
    }

    /// The stream ends in good order, but with this in place of its second half.
    pub fn breaks_off(mut self, last_events: &[Value]) -> Self {
        self.manner.ending = Some(last_events.to_vec());
        self
    }

    /// A stream of exactly these events.
    pub fn events(events: &[Value]) -> Self {
        Self {
            manner: Manner {
                is_all_given: true,
                ..Manner::default()
            },
            ..Self::default()
        }
        .breaks_off(events)
    }

    pub(super) fn streaming(&self) -> Option<&Manner> {
        (self.kind == Kind::Reply).then_some(&self.manner)
    }

    pub(super) fn hangs_up(&self) -> bool {
        self.kind == Kind::HangUp
    }

    /// The status, extra header lines and body of the answer to request `number`.
    pub(super) fn perform(&self, api: Api, number: usize) -> Option<(u16, &str, String)> {
        self.meanwhile.iter().for_each(|action| action());
        let error = json!({"type": "api_error", "message": self.text});
        let (status, body) = match (self.kind, api) {
            (Kind::Silence | Kind::HangUp, _) => return None,
            (Kind::Raw(status), _) => (status, self.text.clone()),
            (Kind::Error(status), Api::Anthropic) => {
                (status, json!({"type": "error", "error": error}).to_string())
            }
            (Kind::Error(status), _) => (status, json!({"error": error}).to_string()),
            (Kind::Reply, Api::Anthropic) => (200, self.message(number).to_string()),
            (Kind::Reply, _) => (
                200,
                translate::answer(api, self.chat_completion(number)).to_string(),
            ),
        };
        Some((status, &self.headers, body))
    }

    fn numbered_calls(&self, number: usize) -> impl Iterator<Item = (String, &String, &Value)> {
        self.calls
            .iter()
            .enumerate()
            .map(move |(index, (name, arguments))| {
                (
                    self.call_id
                        .clone()
                        .unwrap_or_else(|| format!("call_{number}_{index}")),
                    name,
                    arguments,
                )
            })
    }

    fn finish_reasons(&self) -> (&str, &str) {
        self.finish.unwrap_or(if self.calls.is_empty() {
            ("stop", "end_turn")
        } else {
            ("tool_calls", "tool_use")
        })
    }

    fn chat_completion(&self, number: usize) -> Value {
        let content = Some(&self.text).filter(|text| !text.is_empty());
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if let Some(thought) = &self.thinking {
            message["reasoning_content"] = json!(thought);
        }
        if !self.calls.is_empty() {
            let calls = self.numbered_calls(number).map(|(id, name, arguments)| {
                let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            message["tool_calls"] = calls.collect();
        }
        let (input, output) = self.tokens.unwrap_or((10, 5));
        json!({"id": format!("chatcmpl-{number}"), "object": "chat.completion", "created": 0, "model": "tiny",
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish_reasons().0}],
            "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output}})
    }

    fn message(&self, number: usize) -> Value {
        let thinking = self.thinking.iter().map(|thought| {
            json!({"type": "thinking", "thinking": thought, "signature": super::rules::signature(thought)})
        });
        let text = (!self.text.is_empty())
            .then(|| json!({"type": "text", "text": self.text, "citations": null}));
        let calls = self.numbered_calls(number).map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        );
        let (input, output) = self.tokens.unwrap_or((10, 5));
        json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "tiny",
            "content": thinking.chain(text).chain(calls).collect::<Value>(),
            "stop_reason": self.finish_reasons().1, "stop_sequence": null,
            "usage": {"input_tokens": input, "output_tokens": output}})
    }
}
