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
const CONTEXT_HINT: &str = "choose a model with a larger context, start the server with one, or give the tool less to read";
/// No status or code for these three is common to the services.
const CONTEXT_PHRASES: [&str; 7] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "maximum number of tokens allowed",
];
const BILLING_PHRASES: [&str; 11] = [
    "insufficient_quota",
    "credits are depleted",
    "blocked_api_access",
    "insufficient balance",
    "credit balance",
    "billing_",
    "spend_limit",
    "spend limit",
    "spending cap",
    "api usage limits",
    "key limit exceeded",
];
const POLICY_PHRASES: [&str; 7] = [
    "policy_violation",
    "bio_policy",
    "content_filter",
    "content filtering",
    "invalid_prompt",
    "was flagged",
    "content exists risk",
];

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// A shorter conversation may succeed.
    ContextFull,
    /// A refusal or a billing error, which asking again does not change.
    Declined,
    Other,
}

impl Failure {
    /// The same request would fail again.
    pub(super) fn is_lasting(&self) -> bool {
        self.cause != Cause::Other
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            cause: Cause::Other,
        }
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
        Finish::CutOff => Error::failed(format!(
            "the reply from {model} was cut off, so none of it was used"
        ))
        .hint("raise the tool's `max_tokens`, or the context size of a local server (`num_ctx` for Ollama)"),
        Finish::ContextFull => {
            Error::failed(format!("the reply from {model} was cut off because its context is full"))
                .hint(CONTEXT_HINT)
        }
        Finish::Refused if reply.content.trim().is_empty() => {
            Error::failed(format!("{model} refused to answer"))
        }
        Finish::Refused => Error::failed(format!("{model} refused to answer: {}", excerpt(&reply.content))),
        Finish::Unusable => Error::failed(format!("{model} broke off its reply, so none of it was used"))
            .hint("its service gave no finish reason that means a whole reply; try again"),
    })
}

pub(super) fn explain(model: &Model, api: Api, fault: &Fault) -> Failure {
    let address = model.address();
    let num_ctx_hint = format!(
        "give it a larger context with `{}model_options: {{num_ctx: 16384}}` under `providers.{}` in tools.yaml",
        if api == Api::Ollama {
            ""
        } else {
            "api: ollama` and `"
        },
        model.provider
    );
    let context_hint = if model.is_ollama() {
        &num_ctx_hint
    } else {
        CONTEXT_HINT
    };
    let error = match fault {
        Fault::Local(error) => error.clone(),
        Fault::NotAReply(body) => Error::failed(format!(
            "{address} did not answer as the {api} API does: {}",
            service_message(body)
        ))
        .hint(base_url_hint(model)),
        Fault::Untrusted(cause) => Error::failed(format!("cannot trust {address}: {cause}")).hint(
            "if your own authority signed it, add that to the system's, or name its file in SSL_CERT_FILE",
        ),
        Fault::BrokeOff(cause) => {
            Error::failed(format!("the reply from {model} broke off, so none of it was used: {cause}"))
                .hint("try again later")
        }
        Fault::BadCall(body) => {
            Error::failed(format!("{model} wrote a call that its service refused: {}", service_message(body)))
                .hint("try again, or choose a model that is better with tools")
        }
        Fault::PromptCut { read } => {
            let message =
                format!("Ollama cut the prompt for {model} to {read} tokens, so its answer was not used");
            return Failure { error: Error::failed(message).hint(num_ctx_hint), cause: Cause::ContextFull };
        }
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
            let (status, lowered) = (*status, body.to_lowercase());
            let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
            let (problem, hint, cause) = if status == StatusCode::PAYMENT_REQUIRED
                || mentions(&BILLING_PHRASES)
            {
                let problem =
                    format!("the account at {} is out of credit or at its spending limit", model.provider);
                (problem, "see its billing page".into(), Cause::Declined)
            } else if mentions(&POLICY_PHRASES) {
                let hint = "`tools transcript` shows what it was sent";
                (format!("{model} refused to answer"), hint.into(), Cause::Declined)
            } else if status == StatusCode::PAYLOAD_TOO_LARGE
                || (status != StatusCode::TOO_MANY_REQUESTS && mentions(&CONTEXT_PHRASES))
            {
                (format!("the context of {model} is full"), context_hint.into(), Cause::ContextFull)
            } else {
                let (problem, hint) = explain_status(model, status, &lowered);
                let wait =
                    requested_delay(headers).map(|it| format!("it asks for a wait of {}s", it.as_secs()));
                (problem, wait.unwrap_or(hint), Cause::Other)
            };
            let message = format!("{problem} (HTTP {}: {})", status.as_u16(), service_message(body));
            return Failure { error: Error::failed(message).hint(hint), cause };
        }
    };
    error.into()
}

/// The problem, and a hint.
fn explain_status(model: &Model, status: StatusCode, lowered_body: &str) -> (String, String) {
    let Model { provider, id, .. } = model;
    let is_missing = ["not found", "not_found", "not exist", "not a valid"]
        .iter()
        .any(|words| lowered_body.contains(words));
    // Gemini answers a wrong key with 400.
    let code = if lowered_body.contains("api key") && status == StatusCode::BAD_REQUEST {
        401
    } else {
        status.as_u16()
    };
    match (code, &model.key_variable) {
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
        (300..400 | 404 | 405, _) => (
            format!("there is no model API at {}", model.address()),
            base_url_hint(model),
        ),
        (429, _) => (
            format!("{provider} is limiting requests"),
            "try again later".into(),
        ),
        (500.., _) => (
            format!("{provider} could not serve `{id}`"),
            "try again later".into(),
        ),
        _ => (
            format!("{model} rejected the request"),
            "`tools model test` tries the model by itself".into(),
        ),
    }
}

fn base_url_hint(model: &Model) -> String {
    let usual = if matches!(model.api, Api::OpenAi | Api::Responses) {
        "; the URL usually ends in /v1"
    } else {
        ""
    };
    format!(
        "check `api` and `base_url` under `providers.{}` in tools.yaml{usual}",
        model.provider
    )
}

fn service_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let json = json.get(0).unwrap_or(&json);
    let places = [
        &json["error"]["message"],
        &json["error"],
        &json["message"],
        &json["detail"],
    ];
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
    if words.is_empty() {
        "no reason given".into()
    } else {
        words.join(" ")
    }
}
