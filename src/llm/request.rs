//! What is asked of a model, in a form that belongs to no API, and the trait of whatever answers.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::ModelFailure;
use crate::domain::{Message, Object, Reply};
use crate::error::Error;
use crate::stop::Stop;

/// A service's `Client`, or something that stands in for it.
pub trait ModelBackend: Sync {
    /// Any reply that the model gives is returned, a cut-off one too: see `check_finish`.
    fn reply(&self, request: ModelRequest, caller: &mut ModelCaller)
    -> Result<Reply, ModelFailure>;
}

#[derive(Debug, Clone, Copy)]
pub struct ModelRequest<'a> {
    /// The tool that asks.
    pub asker: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    pub max_tokens: Option<u32>,
    /// The tool's `model_options`.
    pub options: &'a Object,
}

/// A tool as a model sees it.
#[derive(Debug, Clone, Serialize)]
pub struct ToolSpec {
    /// The tool's name as `Name::to_wire` spells it.
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

/// Whoever waits for the reply.
pub struct ModelCaller<'a> {
    pub stop: &'a Stop,
    /// No person is waiting, so a service that is overloaded may take minutes.
    pub is_patient: bool,
    pub listener: &'a mut dyn FnMut(ReplyProgress),
}

/// What happens while a reply is awaited. None of it is masked yet.
pub enum ReplyProgress<'a> {
    /// The next piece of the reply's text.
    Text(&'a str),
    /// The request failed and is sent again after `delay`. The text so far is void.
    Retrying { error: &'a Error, delay: Duration },
}
