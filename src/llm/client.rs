//! One request to one model, whichever API it speaks.

use std::collections::BTreeSet;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::failure::{self, Failure};
use super::{Model, anthropic, openai, transport};
use crate::domain::{Api, Message, Reply, RunId, WIRE_NAME_LENGTH};
use crate::error::{Error, Result};
use crate::stop::Stop;

/// OpenAI refuses a longer id.
const CALL_ID_LENGTH: usize = 40;

/// A tool as a model sees it.
#[derive(Debug, Clone)]
pub struct Offer {
    /// From `Name::to_wire`.
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Message],
    pub tools: &'a [Offer],
    pub max_tokens: Option<u32>,
}

#[derive(Debug)]
pub struct Client {
    model: Model,
    url: Url,
    headers: HeaderMap,
}

impl Client {
    /// `variable` looks a name up where keys are kept. Nothing is sent yet.
    pub fn new(model: Model, variable: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(name) = &model.key_variable {
            headers.insert(AUTHORIZATION, authorization(&model, name, variable(name)?)?);
        }
        let base = model.base_url.path().trim_end_matches('/');
        let path = match model.api {
            Api::Anthropic => {
                headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
                format!("{}/v1/messages", base.trim_end_matches("/v1"))
            }
            Api::OpenAi => format!("{base}/chat/completions"),
        };
        let mut url = model.base_url.clone();
        url.set_path(&path);
        Ok(Self { model, url, headers })
    }

    /// Any reply that the service gives is returned, a cut-off one too: see `check_finish`.
    pub fn send(&self, request: Request, stop: &Stop) -> Result<Reply, Failure> {
        let body = match self.model.api {
            Api::Anthropic => anthropic::request_body(&self.model, request),
            Api::OpenAi => openai::request_body(&self.model, request),
        };
        let answer = transport::post(&self.url, &self.headers, &body, stop)
            .map_err(|fault| failure::explain(&self.model, fault))?;
        let mut ids = CallIds::taken_in(request.messages);
        let reply = match self.model.api {
            Api::Anthropic => anthropic::read_reply(&self.model, &answer, &mut ids),
            Api::OpenAi => openai::read_reply(&self.model, &answer, &mut ids),
        };
        reply.ok_or_else(|| failure::not_a_reply(&self.model, &answer.to_string()).into())
    }
}

fn authorization(model: &Model, variable: &str, key: Option<String>) -> Result<HeaderValue> {
    let key = key.filter(|key| !key.trim().is_empty()).ok_or_else(|| {
        Error::failed(format!("{model} needs a key, and {variable} is not set"))
            .hint(format!("add `{variable}=…` to the workspace's .env, which scheduled runs read too"))
    })?;
    let mut value = HeaderValue::try_from(format!("Bearer {}", key.trim())).map_err(|_| {
        Error::failed(format!("{variable} holds a line break or another character that no key has"))
            .hint("copy the key again")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn is_wire_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// A model can invent any name, and the services refuse a history that repeats an illegal one.
pub(super) fn legal_name(written: &str) -> String {
    let letters = written.chars().map(|letter| if is_wire_letter(letter) { letter } else { '_' });
    if written.is_empty() { "_".into() } else { letters.take(WIRE_NAME_LENGTH).collect() }
}

/// The schema without what the services refuse. Little is lost: the pipeline checks the input against the whole one.
pub(super) fn acceptable_schema(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    top.retain(|keyword, _| {
        !["oneOf", "anyOf", "allOf", "not", "enum", "$schema"].contains(&keyword.as_str())
    });
    top.insert("type".into(), json!("object"));
    let mut schema = Value::Object(top);
    fill_in_members(&mut schema);
    schema
}

/// OpenAI wants `properties` on every object and `items` on every array.
fn fill_in_members(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    match schema.get("type").and_then(Value::as_str) {
        Some("array") => fill_in_members(schema.entry("items").or_insert(json!({}))),
        Some("object") => {
            let properties = schema.entry("properties").or_insert(json!({})).as_object_mut();
            properties.into_iter().flat_map(|properties| properties.values_mut()).for_each(fill_in_members);
        }
        _ => {}
    }
}

/// The ids that a conversation has used. Local servers give empty and repeated ones.
pub(super) struct CallIds(BTreeSet<String>);

impl CallIds {
    fn taken_in(messages: &[Message]) -> Self {
        let calls = messages.iter().filter_map(Message::reply).flat_map(|reply| &reply.tool_calls);
        Self(calls.map(|call| call.id.clone()).collect())
    }

    pub(super) fn claim(&mut self, given: &Value) -> String {
        let is_legal = |id: &&str| (1..=CALL_ID_LENGTH).contains(&id.len()) && id.chars().all(is_wire_letter);
        match given.as_str().filter(is_legal) {
            Some(id) if self.0.insert(id.to_owned()) => id.to_owned(),
            _ => format!("call_{}", RunId::generate()),
        }
    }
}
