//! What a remote caller gets of a conversation with a model.

use serde::Serialize;

use crate::domain::{Arguments, CacheUse, Finish, Message, ToolCall, Usage};
use crate::store::StoredMessage;

#[derive(Serialize)]
pub struct MessageView {
    attempt: u32,
    remembered: bool,
    #[serde(flatten)]
    said: MessageContent,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum MessageContent {
    System {
        content: String,
    },
    User {
        content: String,
    },
    Assistant {
        content: String,
        tool_calls: Vec<CallView>,
        finish: Finish,
        model: String,
        #[serde(flatten)]
        usage: Usage,
        #[serde(flatten)]
        cache: CacheUse,
    },
    Tool {
        tool_call_id: String,
        content: String,
        is_error: bool,
        run_id: Option<String>,
    },
}

#[derive(Serialize)]
struct CallView {
    id: String,
    name: String,
    arguments: Arguments,
}

impl MessageView {
    pub fn new(stored: StoredMessage) -> Self {
        let call_view = |call: ToolCall| CallView {
            id: call.id,
            name: call.name,
            arguments: call.arguments,
        };
        let said = match stored.message {
            Message::System { content } => MessageContent::System { content },
            Message::User { content } => MessageContent::User { content },
            Message::Assistant(reply) => MessageContent::Assistant {
                content: reply.content,
                tool_calls: reply.tool_calls.into_iter().map(call_view).collect(),
                finish: reply.finish,
                model: reply.model,
                usage: reply.usage,
                cache: reply.cache,
            },
            Message::Tool(result) => MessageContent::Tool {
                tool_call_id: result.tool_call_id,
                content: result.content,
                is_error: result.is_error,
                run_id: result.run_id,
            },
        };
        Self {
            attempt: stored.attempt,
            remembered: stored.remembered,
            said,
        }
    }
}
