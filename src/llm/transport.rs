//! Posts JSON to a model service once, and reads its answer whether that is streamed or not.

use std::error::Error as _;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use super::frames::{Frames, Framing};
use super::protocol::Protocol;
use crate::domain::json;
use crate::error::Error;
use crate::stop::Stop;
use crate::{http_client, limits, runtime};

const LAST_CHUNK_WAIT: Duration = Duration::from_millis(50);
/// Groq's codes for a malformed call by the model.
const BAD_CALL_CODES: [&str; 2] = [r#""tool_use_failed""#, r#""output_parse_failed""#];

/// Why there is no reply, before it is put into words.
#[derive(Debug)]
pub enum ExchangeError {
    /// The deadline, a cancel, or a fault on this side.
    Local(Error),
    Connection {
        cause: String,
        refused: bool,
    },
    /// The server's certificate was not accepted.
    Untrusted(String),
    /// The answer had begun, and did not end.
    BrokeOff(String),
    Status {
        status: StatusCode,
        body: String,
        headers: Box<HeaderMap>,
    },
    /// Groq checks a model's calls itself, and reports an unsound one as a fault of the request.
    BadCall(String),
    NotAReply(String),
    TooLarge,
    /// The server answered after reading only this many tokens of the prompt.
    PromptCut {
        read: u64,
    },
}

/// Gives the answer in the form that it has when it is not streamed. `show` gets its text as that comes.
pub fn post(
    url: Url,
    headers: HeaderMap,
    body: &Value,
    protocol: &dyn Protocol,
    stop: &Stop,
    show: &mut dyn FnMut(&str),
) -> Result<Value, ExchangeError> {
    let request = http_client::shared(&url)
        .map_err(ExchangeError::Local)?
        .post(url)
        .headers(headers)
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string());
    let exchange = async {
        let response = request.send().await?;
        let framing =
            http_client::header_text(response.headers(), "content-type").and_then(Framing::of);
        match framing {
            Some(framing) if response.status().is_success() => {
                read_stream(response, Frames::new(framing), protocol, show).await
            }
            _ => read_whole(response).await,
        }
    };
    runtime::block_on(stop, exchange).map_err(ExchangeError::Local)?
}

async fn read_whole(mut response: Response) -> Result<Value, ExchangeError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limits::VALUE_BYTES {
            return Err(ExchangeError::TooLarge);
        }
    }
    let body = String::from_utf8_lossy(&bytes);
    if !response.status().is_success() {
        return Err(refusal(&response, response.status(), &body));
    }
    parse(&response, &body)?.ok_or_else(|| ExchangeError::NotAReply(body.into_owned()))
}

async fn read_stream(
    mut response: Response,
    mut frames: Frames,
    protocol: &dyn Protocol,
    show: &mut dyn FnMut(&str),
) -> Result<Value, ExchangeError> {
    let mut whole = Value::Null;
    let mut length = 0;
    let mut has_ended = false;
    while !has_ended && !frames.is_done {
        let chunk = match response.chunk().await {
            Ok(chunk) => chunk,
            // The reply has been paid for, and is all here.
            Err(_) if protocol.is_whole(&whole) => break,
            Err(cause) => return Err(broke_off(cause)),
        };
        has_ended = chunk.is_none();
        // Some servers leave out the line ends after their last event.
        let bytes = chunk.as_deref().unwrap_or(b"\n\n");
        length += bytes.len();
        if length > limits::MODEL_STREAM_BYTES {
            return Err(ExchangeError::TooLarge);
        }
        for text in frames.push(bytes) {
            let Some(event) = parse(&response, &String::from_utf8_lossy(&text))? else {
                return Err(ExchangeError::BrokeOff("a part of it was not JSON".into()));
            };
            show(&protocol.absorb(&mut whole, event));
        }
    }

    if frames.is_done {
        // A connection is used again only if its body was read to the end.
        let _ = tokio::time::timeout(LAST_CHUNK_WAIT, response.chunk()).await;
    }
    if !protocol.is_whole(&whole) {
        return Err(ExchangeError::BrokeOff(
            "the stream ended before the reply did".into(),
        ));
    }
    if whole.to_string().len() > limits::VALUE_BYTES {
        Err(ExchangeError::TooLarge)
    } else {
        Ok(whole)
    }
}

/// Parses a body or an event, and fails if it reports an error. `None` when it is not JSON.
fn parse(response: &Response, text: &str) -> Result<Option<Value>, ExchangeError> {
    let value = json::ValueBudget::default()
        .parse(json::without_half_pairs(text).as_bytes())
        .map_err(|_| ExchangeError::TooLarge)?
        .ok();
    match value.as_ref().and_then(late_error) {
        Some((status, error)) => Err(refusal(response, status, &error.to_string())),
        None => Ok(value),
    }
}

/// A service that has sent 200 already reports a failure in the body. Gives the status that it stands for.
fn late_error(value: &Value) -> Option<(StatusCode, &Value)> {
    let places = [
        &value["error"],
        &value["response"]["error"],
        &value["x_groq"]["error"],
    ];
    let error = match places.into_iter().find(|error| !error.is_null()) {
        Some(error) => error,
        None if value["type"] == "error" => value,
        None => return None,
    };

    let kind = format!("{} {}", error["code"], error["type"]);
    let stated = error["code"]
        .as_u64()
        .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    let status = match stated {
        Some(status) => status,
        None if kind.contains("rate_limit") => StatusCode::TOO_MANY_REQUESTS,
        None if kind.contains("invalid") => StatusCode::BAD_REQUEST,
        None => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Some((status, error))
}

fn refusal(response: &Response, status: StatusCode, body: &str) -> ExchangeError {
    if BAD_CALL_CODES.iter().any(|code| body.contains(code)) {
        return ExchangeError::BadCall(body.to_owned());
    }
    ExchangeError::Status {
        status,
        body: body.to_owned(),
        headers: Box::new(response.headers().clone()),
    }
}

fn broke_off(error: reqwest::Error) -> ExchangeError {
    ExchangeError::BrokeOff(http_client::root_cause(&error))
}

impl From<reqwest::Error> for ExchangeError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let kind = root
            .and_then(|cause| cause.downcast_ref::<std::io::Error>())
            .map(std::io::Error::kind);
        match http_client::root_cause(&error) {
            cause if cause.contains("invalid peer certificate") => Self::Untrusted(cause),
            cause => Self::Connection {
                cause,
                refused: kind == Some(std::io::ErrorKind::ConnectionRefused),
            },
        }
    }
}

impl ExchangeError {
    /// What the service said, if it objects to the request itself.
    pub fn complaint(&self) -> Option<&str> {
        match self {
            Self::Status { status, body, .. } if matches!(status.as_u16(), 400 | 404 | 422) => {
                Some(body)
            }
            _ => None,
        }
    }

    /// How long to wait before trying again, if the fault may pass.
    pub fn delay(&self, attempt: u32, backoff: Duration) -> Option<Duration> {
        match self {
            // Nothing listens: nearly always a server that was not started, which the user should hear at once.
            Self::Connection { refused: true, .. } => (attempt == 1).then_some(backoff),
            Self::Connection { .. } => Some(backoff),
            // Each such attempt may have been paid for, so an unattended run gets no extra ones.
            Self::BrokeOff(_) | Self::BadCall(_) => {
                (attempt < limits::MODEL_ATTEMPTS).then_some(backoff)
            }
            Self::Status {
                status, headers, ..
            } => {
                let advised = http_client::header_text(headers, "x-should-retry")
                    .and_then(|advice| advice.parse().ok());
                let may_pass =
                    advised.unwrap_or(matches!(status.as_u16(), 408 | 409 | 429 | 500..));
                may_pass.then(|| http_client::requested_delay(headers).unwrap_or(backoff))
            }
            Self::Local(_)
            | Self::Untrusted(_)
            | Self::NotAReply(_)
            | Self::TooLarge
            | Self::PromptCut { .. } => None,
        }
    }
}
