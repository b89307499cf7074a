//! A request as one service can take it, and the way back for its reply.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::concession::{Concession, Concessions};
use super::schema::{self, Renames};
use super::{Model, Offer, Request, protocol};
use crate::domain::{Api, Arguments, Message, Object, Reply, WIRE_NAME_LENGTH};

pub struct Wire<'a> {
    pub model: &'a Model,
    pub api: Api,
    pub request: Request<'a>,
    pub concessions: Concessions,
    /// With legal names. A reply's `native` is what its protocol kept, or null where that is not valid here.
    pub messages: Vec<Message>,
    pub tools: Vec<Offer>,
    /// For each of `tools`.
    renames: Vec<Renames>,
    /// Where what comes with the next reply will be valid.
    setting: String,
}

impl<'a> Wire<'a> {
    pub fn new(model: &'a Model, request: Request<'a>, concessions: &Concessions) -> Self {
        let api = if concessions.has(Concession::Responses) {
            Api::Responses
        } else {
            model.api
        };
        let is_gemini = model.provider == "gemini" || model.id.contains("gemini");
        let offer = |tool: &Offer| {
            let mut input_schema =
                schema::portable(tool.input_schema.as_object().cloned().unwrap_or_default());
            let renames = Renames::apply(&mut input_schema);
            let input_schema = if is_gemini {
                schema::for_gemini(&input_schema.into())
            } else {
                input_schema.into()
            };
            (
                Offer {
                    input_schema,
                    ..tool.clone()
                },
                renames,
            )
        };
        let (tools, renames): (Vec<_>, Vec<_>) = request.tools.iter().map(offer).unzip();

        // Claude signs its thinking together with all that came before it, through whichever API.
        let is_bound = api == Api::Anthropic || model.id.contains("claude");
        let mut setting = Sha256::new_with_prefix(format!("{api} {model}"));
        if is_bound {
            setting.update(json!(tools).to_string());
        }
        let mut messages = request.messages.to_vec();
        for message in &mut messages {
            if let Message::Assistant(reply) = message {
                let is_valid = reply.native["valid_in"] == name_of(&setting)
                    && !concessions.has(Concession::NoReplay);
                reply.native = if is_valid {
                    reply.native["parts"].take()
                } else {
                    Value::Null
                };
                for call in &mut reply.tool_calls {
                    let index = tools.iter().position(|tool| tool.name == call.name);
                    if let (Some(index), Arguments::Object(arguments)) =
                        (index, &mut call.arguments)
                    {
                        renames[index].to_model(arguments);
                    }
                    call.name = legal_name(&call.name);
                }
            }
            if is_bound {
                setting.update(json!(message).to_string());
            }
        }
        let (setting, concessions) = (name_of(&setting), concessions.clone());
        Self {
            model,
            api,
            request,
            concessions,
            messages,
            tools,
            renames,
            setting,
        }
    }

    pub fn body(&self) -> Value {
        let protocol = protocol::of(self.api);
        let mut body = protocol.body(self);
        for (name, value) in self.model.options.iter().chain(self.request.options) {
            let nested = protocol.place_of(name).rsplit('.').fold(
                protocol.value_of(name, value),
                |value, key| json!({key: value}),
            );
            overlay(&mut body, nested);
        }
        if let Some(fields) = body.as_object_mut() {
            self.concessions
                .refused_fields()
                .for_each(|field| _ = fields.shift_remove(field));
            if fields.get("stream") != Some(&Value::Bool(true)) {
                fields.shift_remove("stream_options");
            }
        }
        body
    }

    /// The reply as the rest of `tools` knows one.
    pub fn take_back(&self, mut reply: Reply) -> Reply {
        for call in &mut reply.tool_calls {
            let index = self.tools.iter().position(|tool| tool.name == call.name);
            if let (Some(index), Arguments::Object(arguments)) = (index, &mut call.arguments) {
                self.renames[index].to_tool(arguments);
            }
        }
        if !reply.native.is_null() {
            reply.native = json!({"valid_in": self.setting, "parts": reply.native});
        }
        Reply {
            model: self.model.to_string(),
            ..reply
        }
    }
}

fn name_of(setting: &Sha256) -> String {
    setting.clone().finalize()[..12]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Maps are merged, and null takes a field away.
fn overlay(body: &mut Value, options: Value) {
    let Value::Object(options) = options else {
        return *body = options;
    };
    if !body.is_object() {
        *body = Object::new().into();
    }
    let Value::Object(fields) = body else { return };
    for (name, value) in options {
        match value {
            Value::Null => _ = fields.shift_remove(&name),
            value => overlay(fields.entry(name).or_insert(Value::Null), value),
        }
    }
}

pub fn is_wire_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// A model can invent any name, and the services refuse a history that repeats an illegal one.
pub fn legal_name(written: &str) -> String {
    let letters = written
        .chars()
        .map(|letter| if is_wire_letter(letter) { letter } else { '_' });
    if written.is_empty() {
        "_".into()
    } else {
        letters.take(WIRE_NAME_LENGTH).collect()
    }
}
