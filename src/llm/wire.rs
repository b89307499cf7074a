//! Adapts a request to what one service accepts, and its reply back.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::names::legal_name;
use super::quirk::{Quirk, Quirks};
use super::schema::{self, Renames};
use super::{Model, ModelRequest, ToolSpec};
use crate::domain::{Api, Arguments, Message, Reply};

pub struct WireRequest<'a> {
    pub model: &'a Model,
    pub api: Api,
    pub request: ModelRequest<'a>,
    pub quirks: Quirks,
    /// The conversation, with legal names. A reply's `native` is what its protocol kept, or null where that is not
    /// valid here.
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// The renamed parameters of each of `tools`.
    renames: Vec<Renames>,
    /// A digest of the context in which the next reply's `native` can be sent back: the API, the model, and for
    /// Claude the tools and messages too.
    context_digest: String,
}

impl<'a> WireRequest<'a> {
    pub fn new(model: &'a Model, request: ModelRequest<'a>, quirks: &Quirks) -> Self {
        let api = if quirks.has(Quirk::Responses) {
            Api::Responses
        } else {
            model.api
        };
        let is_gemini = model.provider == "gemini" || model.id.contains("gemini");
        let (tools, renames): (Vec<_>, Vec<_>) = request
            .tools
            .iter()
            .map(|tool| adapt_tool(tool, is_gemini))
            .unzip();

        // Claude signs its thinking together with all that came before it, through whichever API.
        let is_bound = api == Api::Anthropic || model.id.contains("claude");
        let mut context = Sha256::new_with_prefix(format!("{api} {model}"));
        if is_bound {
            context.update(json!(tools).to_string());
        }
        let mut messages = request.messages.to_vec();
        for message in &mut messages {
            if let Message::Assistant(reply) = message {
                let is_valid = reply.native["valid_in"] == short_digest(&context)
                    && !quirks.has(Quirk::NoReplay);
                reply.native = if is_valid {
                    reply.native["parts"].take()
                } else {
                    Value::Null
                };
                for call in &mut reply.tool_calls {
                    if let Some(index) = tools.iter().position(|tool| tool.name == call.name)
                        && let Arguments::Object(arguments) = &mut call.arguments
                    {
                        renames[index].to_model(arguments);
                    }
                    call.name = legal_name(&call.name);
                }
            }
            if is_bound {
                context.update(json!(message).to_string());
            }
        }

        Self {
            model,
            api,
            request,
            quirks: quirks.clone(),
            messages,
            tools,
            renames,
            context_digest: short_digest(&context),
        }
    }

    /// Undoes the renames in a reply, and notes its model and the context in which its `native` is valid.
    pub fn restore_reply(&self, mut reply: Reply) -> Reply {
        for call in &mut reply.tool_calls {
            if let Some(index) = self.tools.iter().position(|tool| tool.name == call.name)
                && let Arguments::Object(arguments) = &mut call.arguments
            {
                self.renames[index].to_tool(arguments);
            }
        }
        if !reply.native.is_null() {
            reply.native = json!({"valid_in": self.context_digest, "parts": reply.native});
        }
        Reply {
            model: self.model.to_string(),
            ..reply
        }
    }
}

/// Gives `tool` with a schema that the service accepts, and the parameters that were renamed for that.
fn adapt_tool(tool: &ToolSpec, is_gemini: bool) -> (ToolSpec, Renames) {
    let mut portable = schema::portable(tool.input_schema.as_object().cloned().unwrap_or_default());
    let renames = Renames::apply(&mut portable);
    let input_schema = if is_gemini {
        schema::for_gemini(&portable.into())
    } else {
        portable.into()
    };
    let adapted = ToolSpec {
        input_schema,
        ..tool.clone()
    };
    (adapted, renames)
}

fn short_digest(context: &Sha256) -> String {
    hex::encode(&context.clone().finalize()[..12])
}
