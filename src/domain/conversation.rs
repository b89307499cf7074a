//! A conversation with a model, in a form that belongs to no provider.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CacheUse, Object, Usage, words};

/// The fields in which one API or another has the conversation. All the rest of a request is options.
pub const CONVERSATION_FIELDS: [&str; 6] = [
    "model",
    "messages",
    "input",
    "system",
    "instructions",
    "tools",
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    System { content: String },
    User { content: String },
    Assistant(Reply),
    Tool(ToolResult),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub content: String,
    pub tool_calls: Vec<ToolCall>,
    pub finish: Finish,
    /// `provider/id`.
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub cache: CacheUse,
    /// What the service wants back as it sent it, such as signed thinking, and where that is valid.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub native: Value,
}

words! {
    /// Why a reply ended.
    pub enum Finish {
        Answered = "answered",
        Calls = "calls",
        /// The service wants the conversation again, to carry on with the same turn.
        Paused = "paused",
        CutOff = "cut_off",
        ContextFull = "context_full",
        Refused = "refused",
        /// The service itself says that the reply must not be used.
        Unusable = "unusable",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id is unique in its conversation, and legal in every API.
    pub id: String,
    /// The tool's name as the model wrote it: see `Name::from_wire`.
    pub name: String,
    pub arguments: Arguments,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Arguments {
    Object(Object),
    /// What the model wrote in place of a JSON object.
    Malformed(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub tool_call_id: String,
    pub content: String,
    pub is_error: bool,
    /// The child run, when the call got as far as having one.
    pub run_id: Option<String>,
}

impl Arguments {
    /// Servers send an object, an object as text, or nothing at all for a tool without parameters.
    pub fn read(written: &Value) -> Self {
        match written {
            Value::Object(object) => Self::Object(object.clone()),
            Value::Null => Self::Object(Object::new()),
            Value::String(text) if matches!(text.trim(), "" | "null") => {
                Self::Object(Object::new())
            }
            Value::String(text) => match serde_json::from_str(text) {
                Ok(object) => Self::Object(object),
                Err(_) => Self::Malformed(text.clone()),
            },
            other => Self::Malformed(other.to_string()),
        }
    }

    /// The arguments to send back to a server, with `{}` for malformed ones. Some servers fail on a history that holds
    /// malformed arguments.
    pub fn or_empty(&self) -> Value {
        match self {
            Self::Object(object) => Value::Object(object.clone()),
            Self::Malformed(_) => Value::Object(Object::new()),
        }
    }
}

impl Reply {
    pub fn bytes(&self) -> usize {
        let argument_bytes: usize = self
            .tool_calls
            .iter()
            .map(|call| call.arguments.or_empty().to_string().len())
            .sum();
        self.content.len() + argument_bytes
    }
}

impl Message {
    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Assistant(reply) = self {
            Some(reply)
        } else {
            None
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::System { content }
            | Self::User { content }
            | Self::Assistant(Reply { content, .. })
            | Self::Tool(ToolResult { content, .. }) => content,
        }
    }

    pub fn bytes(&self) -> usize {
        self.reply().map_or(self.text().len(), Reply::bytes)
    }

    /// The latest whole turns that fit in `bytes`. A turn starts with a user's message, so no call loses its result.
    pub fn latest_turns(messages: &[Self], bytes: usize) -> &[Self] {
        let mut start = messages.len();
        let mut total = 0;
        for (index, message) in messages.iter().enumerate().rev() {
            total += message.bytes();
            if total > bytes {
                break;
            }
            if matches!(message, Self::User { .. }) {
                start = index;
            }
        }
        &messages[start..]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn turn(question: &str) -> Vec<Message> {
        let reply = |calls: Value, finish: &str| {
            json!({"role": "assistant", "content": "12345678", "tool_calls": calls, "finish": finish,
                "model": "a/b", "input_tokens": 1, "output_tokens": 2})
        };
        serde_json::from_value(json!([
            {"role": "user", "content": question},
            reply(json!([{"id": "1", "name": "x", "arguments": {}}]), "calls"),
            {"role": "tool", "tool_call_id": "1", "content": "12", "is_error": false, "run_id": null},
            reply(json!([]), "answered"),
        ]))
        .unwrap()
    }

    #[test]
    fn trimming_keeps_whole_turns_only() {
        let messages = [turn("first"), turn("later")].concat();
        for (bytes, kept) in [(0, 0), (24, 0), (25, 4), (49, 4), (50, 8)] {
            assert_eq!(
                Message::latest_turns(&messages, bytes),
                &messages[8 - kept..],
                "{bytes}"
            );
        }
    }

    #[test]
    fn arguments_are_an_object_or_kept_as_written() {
        for empty in [json!(""), json!(" "), json!(null), json!("{}"), json!({})] {
            assert_eq!(Arguments::read(&empty), Arguments::Object(Object::new()));
        }
        assert_eq!(
            Arguments::read(&json!("{\"a\":")),
            Arguments::Malformed("{\"a\":".into())
        );
        assert_eq!(
            Arguments::read(&json!([1])),
            Arguments::Malformed("[1]".into())
        );
    }
}
