//! Puts what went wrong with a model call into words that say what to do.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Model;
use super::failure::{ModelFailure, ModelFailureKind};
use super::transport::ExchangeError;
use crate::domain::{Api, Finish, Reply};
use crate::error::{Error, Result};
use crate::http_client::requested_delay;
use crate::limits;

const QUOTED_LETTERS: usize = 400;
const MAX_TOKENS_HINT: &str =
    "raise the tool's `max_tokens`, or the context size of a local server (`num_ctx` for Ollama)";
const AUTHORITY_HINT: &str =
    "if your own authority signed it, add that to the system's, or name its file in SSL_CERT_FILE";
const CONTEXT_HINT: &str = "choose a model with a larger context, start the server with one, or give the tool less to read";
/// The services share no status or code for a full context, a billing error or a refusal by policy, so each is
/// recognised by its phrases.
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

/// Fails for a reply of which nothing may be used, neither its text nor its calls.
pub fn check_finish(reply: &Reply) -> Result<()> {
    let model = &reply.model;
    let error = match reply.finish {
        Finish::Answered | Finish::Calls | Finish::Paused => return Ok(()),
        Finish::CutOff => {
            let message = format!("the reply from {model} was cut off, so none of it was used");
            Error::failed(message).hint(MAX_TOKENS_HINT)
        }
        Finish::ContextFull => {
            let message = format!("the reply from {model} was cut off because its context is full");
            Error::failed(message).hint(CONTEXT_HINT)
        }
        Finish::Refused if reply.content.trim().is_empty() => {
            Error::failed(format!("{model} refused to answer"))
        }
        Finish::Refused => Error::failed(format!(
            "{model} refused to answer: {}",
            excerpt(&reply.content)
        )),
        Finish::Unusable => {
            let message = format!("{model} broke off its reply, so none of it was used");
            let hint = "its service gave no finish reason that means a whole reply; try again";
            Error::failed(message).hint(hint)
        }
    };
    Err(error)
}

pub(super) fn explain(model: &Model, api: Api, fault: &ExchangeError) -> ModelFailure {
    let address = model.address();
    let error = match fault {
        ExchangeError::Local(error) => error.clone(),
        ExchangeError::NotAReply(body) => {
            let said = service_message(body);
            let message = format!("{address} did not answer as the {api} API does: {said}");
            Error::failed(message).hint(base_url_hint(model))
        }
        ExchangeError::Untrusted(cause) => {
            Error::failed(format!("cannot trust {address}: {cause}")).hint(AUTHORITY_HINT)
        }
        ExchangeError::BrokeOff(cause) => {
            let message =
                format!("the reply from {model} broke off, so none of it was used: {cause}");
            Error::failed(message).hint("try again later")
        }
        ExchangeError::BadCall(body) => {
            let said = service_message(body);
            let message = format!("{model} wrote a call that its service refused: {said}");
            Error::failed(message).hint("try again, or choose a model that is better with tools")
        }
        ExchangeError::PromptCut { read } => {
            let message = format!(
                "Ollama cut the prompt for {model} to {read} tokens, so its answer was not used"
            );
            return ModelFailure {
                error: Error::failed(message).hint(num_ctx_hint(model, api)),
                cause: ModelFailureKind::ContextFull,
            };
        }
        ExchangeError::TooLarge => {
            let limit = limits::in_words(limits::VALUE_BYTES);
            Error::failed(format!("the reply from {model} is over {limit}"))
        }
        ExchangeError::Connection { cause, refused } => {
            let remedy = if !refused {
                "check the network"
            } else if model.is_ollama() {
                "start it with `ollama serve`"
            } else {
                "start the server"
            };
            let provider = &model.provider;
            let hint =
                format!("{remedy}, or correct `providers.{provider}.base_url` in tools.yaml");
            Error::failed(format!("cannot reach {model} at {address}: {cause}")).hint(hint)
        }
        ExchangeError::Status {
            status,
            body,
            headers,
        } => return explain_response(model, api, *status, body, headers),
    };
    error.into()
}

/// Explains a response whose status is an error.
fn explain_response(
    model: &Model,
    api: Api,
    status: StatusCode,
    body: &str,
    headers: &HeaderMap,
) -> ModelFailure {
    let lowered = body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
    let failure = |problem: String, hint: String, cause: ModelFailureKind| {
        let said = service_message(body);
        let message = format!("{problem} (HTTP {}: {said})", status.as_u16());
        ModelFailure {
            error: Error::failed(message).hint(hint),
            cause,
        }
    };

    if status == StatusCode::PAYMENT_REQUIRED || mentions(&BILLING_PHRASES) {
        let problem = format!(
            "the account at {} is out of credit or at its spending limit",
            model.provider
        );
        return failure(
            problem,
            "see its billing page".into(),
            ModelFailureKind::Declined,
        );
    }
    if mentions(&POLICY_PHRASES) {
        let problem = format!("{model} refused to answer");
        let hint = "`tools transcript` shows what it was sent";
        return failure(problem, hint.into(), ModelFailureKind::Declined);
    }
    if status == StatusCode::PAYLOAD_TOO_LARGE
        || (status != StatusCode::TOO_MANY_REQUESTS && mentions(&CONTEXT_PHRASES))
    {
        let problem = format!("the context of {model} is full");
        let hint = if model.is_ollama() {
            num_ctx_hint(model, api)
        } else {
            CONTEXT_HINT.into()
        };
        return failure(problem, hint, ModelFailureKind::ContextFull);
    }

    let (problem, mut hint) = explain_status(model, status, &lowered);
    if let Some(wait) = requested_delay(headers) {
        hint = format!("it asks for a wait of {}s", wait.as_secs());
    }
    failure(problem, hint, ModelFailureKind::Other)
}

/// How to give a model of Ollama's a larger context, which only Ollama's own API can ask for.
fn num_ctx_hint(model: &Model, api: Api) -> String {
    let api_setting = match api {
        Api::Ollama => "",
        _ => "api: ollama` and `",
    };
    format!(
        "give it a larger context with `{api_setting}model_options: {{num_ctx: 16384}}` under `providers.{}` in tools.yaml",
        model.provider
    )
}

/// Gives the problem that an HTTP status stands for, and a hint.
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
            if model.is_ollama() {
                format!("fetch it with `ollama pull {id}`")
            } else {
                format!("choose one that it has with `tools model use {provider}/ID`")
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

/// The message in an error's body, wherever this service puts it.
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

/// The start of `text`. It is cut between words, since half of an echoed key would no longer be recognised and
/// masked.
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

#[cfg(test)]
mod tests {
    use super::ModelFailureKind::{ContextFull, Declined, Other};
    use super::*;
    use crate::domain::Object;

    #[test]
    fn each_refusal_says_what_to_do_and_whether_it_lasts() {
        let model = Model {
            provider: "fake".into(),
            id: "tiny".into(),
            api: Api::OpenAi,
            base_url: "http://127.0.0.1:1/v1".parse().unwrap(),
            key_variable: None,
            key_is_optional: false,
            options: Object::new(),
            price: None,
        };
        let is_full = "context of fake/tiny is full";
        for (status, body, cause, message, hint) in [
            (
                404,
                "model 'tiny' not found",
                Other,
                "has no model `tiny`",
                "tools model use fake/ID",
            ),
            (
                404,
                "404 page not found",
                Other,
                "no model API at",
                "base_url",
            ),
            (
                401,
                "no key",
                Other,
                "wants a key",
                "providers.fake.api_key_env",
            ),
            (
                400,
                "prompt is too long: 9 tokens > 8 maximum",
                ContextFull,
                is_full,
                "larger context",
            ),
            (
                400,
                "This model's maximum context length is 8",
                ContextFull,
                is_full,
                "larger context",
            ),
            (
                429,
                r#"{"error": {"code": "insufficient_quota"}}"#,
                Declined,
                "out of credit",
                "billing",
            ),
            (
                400,
                "Your credit balance is too low",
                Declined,
                "out of credit",
                "billing",
            ),
            (
                429,
                "Your prepayment credits are depleted.",
                Declined,
                "out of credit",
                "billing",
            ),
            (
                400,
                r#"{"error": {"code": "blocked_api_access"}}"#,
                Declined,
                "at its spending limit",
                "billing",
            ),
            (
                400,
                r#"[{"error": {"code": "content_filter", "message": "No."}}]"#,
                Declined,
                "refused to answer (HTTP 400: No.)",
                "tools transcript",
            ),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            let failure = explain_response(&model, model.api, status, body, &HeaderMap::new());
            assert_eq!(failure.cause, cause, "{body}");
            assert!(failure.error.message.contains(message), "{failure:?}");
            assert!(failure.error.hint.unwrap().contains(hint), "{body}");
        }
    }
}
