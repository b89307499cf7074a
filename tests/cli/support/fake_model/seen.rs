//! A request that a fake model received, readable the same way for every API.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::Api;

#[derive(Debug, Clone)]
pub struct Seen {
    pub api: Api,
    pub request_line: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The body, with that of the Responses API or Ollama's put as a chat completion's.
    pub plain: Value,
    pub at: Instant,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SeenResult {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Seen {
    pub fn header(&self, lowercase_name: &str) -> Option<&str> {
        self.headers.get(lowercase_name).map(String::as_str)
    }

    /// Whether `needle` is anywhere in the body.
    pub fn mentions(&self, needle: &str) -> bool {
        self.body.to_string().contains(needle)
    }

    pub fn system(&self) -> String {
        self.body["system"]
            .as_str()
            .map_or_else(|| self.texts("system").concat(), str::to_owned)
    }

    /// What `role` (`user` or `assistant`) has said in words, oldest first.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let contents = self
            .messages()
            .filter(|message| message["role"] == role)
            .map(|message| &message["content"]);
        let parts = contents.flat_map(|content| {
            items(content)
                .iter()
                .map(|block| &block["text"])
                .chain([content])
        });
        parts.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// The last thing that the user said.
    pub fn prompt(&self) -> String {
        self.texts("user").pop().unwrap_or_default()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools().map(|tool| text(&tool["name"])).collect()
    }

    pub fn schema_of(&self, name: &str) -> &Value {
        let tool = self
            .tools()
            .find(|tool| tool["name"] == name)
            .expect("the tool was not offered");
        &tool[if self.api == Api::Anthropic {
            "input_schema"
        } else {
            "parameters"
        }]
    }

    /// Every tool result in the conversation, oldest first.
    pub fn results(&self) -> Vec<SeenResult> {
        let of_openai = self
            .messages()
            .filter(|message| message["role"] == "tool")
            .map(|message| {
                let failure = text(&message["content"]).strip_prefix("Error: ");
                SeenResult {
                    id: text(&message["tool_call_id"]).into(),
                    content: failure.unwrap_or(text(&message["content"])).into(),
                    is_error: failure.is_some(),
                }
            });
        let blocks = self
            .messages()
            .flat_map(|message| items(&message["content"]));
        let of_anthropic = blocks
            .filter(|block| block["type"] == "tool_result")
            .map(|block| SeenResult {
                id: text(&block["tool_use_id"]).into(),
                content: text(&block["content"]).into(),
                is_error: block["is_error"] == true,
            });
        of_openai.chain(of_anthropic).collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        items(&self.plain["messages"]).iter()
    }

    fn tools(&self) -> impl Iterator<Item = &Value> {
        items(&self.plain["tools"])
            .iter()
            .map(|tool| tool.get("function").unwrap_or(tool))
    }
}
