//! Puts what went wrong with a model call into words that say what to do.

use reqwest::StatusCode;
use serde_json::Value;

use super::Model;
use super::transport::Fault;
use crate::domain::{Api, Finish, Reply};
use crate::error::{Error, Result};
use crate::http_client::requested_delay;
use crate::limits;

const QUOTED_LETTERS: usize = 400;
const CONTEXT_HINT: &str =
    "choose a model with a larger context, start the server with one, or give the tool less to read";
/// No status or code for a full context is common to the services.
const CONTEXT_PHRASES: [&str; 6] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
];

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    /// A shorter conversation may succeed.
    pub context_is_full: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, context_is_full: false }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// Fails for a reply of which nothing may be used, neither its text nor its calls.
pub fn check_finish(reply: &Reply) -> Result<()> {
    let model = &reply.model;
    Err(match reply.finish {
        Finish::Answered | Finish::Calls | Finish::Paused => return Ok(()),
        Finish::CutOff => {
            Error::failed(format!("the reply from {model} was cut off, so none of it was used"))
                .hint("raise the tool's `max_tokens`, or the context size of a local server")
        }
        Finish::ContextFull => {
            Error::failed(format!("the reply from {model} was cut off because its context is full"))
                .hint(CONTEXT_HINT)
        }
        Finish::Refused if reply.content.trim().is_empty() => {
            Error::failed(format!("{model} refused to answer"))
        }
        Finish::Refused => Error::failed(format!("{model} refused to answer: {}", excerpt(&reply.content))),
        Finish::Unusable => Error::failed(format!("{model} broke off its reply, so none of it was used")),
    })
}

pub(super) fn explain(model: &Model, fault: Fault) -> Failure {
    let address = model.address();
    let error = match fault {
        Fault::Local(error) => error,
        Fault::NotJson(body) => not_a_reply(model, &body),
        Fault::TooLarge => {
            Error::failed(format!("the reply from {model} is over {}", limits::in_words(limits::VALUE_BYTES)))
        }
        Fault::Connection { cause, refused } => {
            let start = match refused {
                true if model.is_ollama() => "start it with `ollama serve`",
                true => "start the server",
                false => "check the network",
            };
            Error::failed(format!("cannot reach {model} at {address}: {cause}"))
                .hint(format!("{start}, or correct `providers.{}.base_url` in tools.yaml", model.provider))
        }
        Fault::Status { status, body, headers } => {
            let lowered = body.to_lowercase();
            let overflowed = status == StatusCode::PAYLOAD_TOO_LARGE
                || (status != StatusCode::TOO_MANY_REQUESTS
                    && CONTEXT_PHRASES.iter().any(|phrase| lowered.contains(phrase)));
            let said = format!("HTTP {}: {}", status.as_u16(), service_message(&body));
            if overflowed {
                let error =
                    Error::failed(format!("the context of {model} is full ({said})")).hint(CONTEXT_HINT);
                return Failure { error, context_is_full: true };
            }
            let wait =
                requested_delay(&headers).map(|delay| format!("it asks for a wait of {}s", delay.as_secs()));
            explain_status(model, status, &lowered, &said).maybe_hint(wait)
        }
    };
    error.into()
}

fn explain_status(model: &Model, status: StatusCode, lowered_body: &str, said: &str) -> Error {
    let Model { provider, id, .. } = model;
    let is_missing = ["not found", "not_found", "not exist", "not a valid"]
        .iter()
        .any(|words| lowered_body.contains(words));
    let (problem, hint) = match (status.as_u16(), &model.key_variable) {
        (401 | 403, Some(variable)) => (
            format!("{provider} did not accept the key"),
            format!("check {variable}; a value in the environment wins over the one in .env"),
        ),
        (401 | 403, None) => (
            format!("{provider} wants a key"),
            format!("name its variable in `providers.{provider}.api_key_env` in tools.yaml"),
        ),
        (400 | 404, _) if is_missing && lowered_body.contains("model") => (
            format!("{provider} has no model `{id}`"),
            match model.is_ollama() {
                true => format!("fetch it with `ollama pull {id}`"),
                false => format!("choose one that it has with `tools model use {provider}/ID`"),
            },
        ),
        (300..400 | 404 | 405, _) => {
            (format!("there is no model API at {}", model.address()), base_url_hint(model))
        }
        _ if status == StatusCode::PAYMENT_REQUIRED || lowered_body.contains("insufficient_quota") => {
            (format!("the account at {provider} is out of credit"), "see its billing page".into())
        }
        (429, _) => (format!("{provider} is limiting requests"), "try again later".into()),
        (500.., _) => (format!("{provider} could not serve `{id}`"), "try again later".into()),
        _ => (format!("{model} rejected the request"), "`tools model test` tries the model by itself".into()),
    };
    Error::failed(format!("{problem} ({said})")).hint(hint)
}

pub(super) fn not_a_reply(model: &Model, body: &str) -> Error {
    Error::failed(format!(
        "{} did not answer as the {} API does: {}",
        model.address(),
        model.api,
        service_message(body)
    ))
    .hint(base_url_hint(model))
}

fn base_url_hint(model: &Model) -> String {
    let usual = if model.api == Api::OpenAi { "; the URL usually ends in /v1" } else { "" };
    format!("check `api` and `base_url` under `providers.{}` in tools.yaml{usual}", model.provider)
}

fn service_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    excerpt(places.into_iter().find_map(Value::as_str).unwrap_or(body))
}

/// Cut between words: half of an echoed key would no longer be recognised and masked.
fn excerpt(text: &str) -> String {
    let mut words = Vec::new();
    let mut length = 0;
    for word in text.split_whitespace() {
        length += word.len() + 1;
        if length > QUOTED_LETTERS {
            words.push("…");
            break;
        }
        words.push(word);
    }
    if words.is_empty() { "no reason given".into() } else { words.join(" ") }
}
