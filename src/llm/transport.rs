//! Posting JSON to a model service, again while that may help and the deadline allows.

use std::error::Error as _;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::domain::json;
use crate::error::{Error, Result};
use crate::stop::Stop;
use crate::{http_client, limits, runtime};

const FIRST_DELAY: Duration = Duration::from_millis(500);

/// Why there is no answer to read, before it is put into words.
#[derive(Debug)]
pub enum Fault {
    /// The deadline, a cancel, or a fault on this side.
    Local(Error),
    Connection {
        cause: String,
        refused: bool,
    },
    Status {
        status: StatusCode,
        body: String,
        headers: Box<HeaderMap>,
    },
    NotJson(String),
    TooLarge,
}

pub fn post(url: &Url, headers: &HeaderMap, body: &Value, stop: &Stop) -> Result<Value, Fault> {
    let client = http_client::shared(url).map_err(Fault::Local)?;
    let mut attempt = 1;
    loop {
        let request = client
            .post(url.clone())
            .headers(headers.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        let fault = match runtime::block_on(stop, exchange(request)).map_err(Fault::Local)? {
            Ok(answer) => return Ok(answer),
            Err(fault) => fault,
        };
        // Waiting into the deadline would hide the service's reason behind "timed out".
        let time_left = stop.remaining().unwrap_or(limits::MODEL_RETRY_WAIT).min(limits::MODEL_RETRY_WAIT);
        match fault.delay_after(attempt).filter(|delay| *delay < time_left) {
            Some(delay) => stop.sleep(delay).map_err(Fault::Local)?,
            None => return Err(fault),
        }
        attempt += 1;
    }
}

async fn exchange(request: reqwest::RequestBuilder) -> Result<Value, Fault> {
    let mut response = request.send().await?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limits::VALUE_BYTES {
            return Err(Fault::TooLarge);
        }
    }
    let body = String::from_utf8_lossy(&bytes);
    let answer = json::Budget::default().parse(body.as_bytes()).map_err(|_| Fault::TooLarge)?;
    // A gateway that has already sent 200 reports a later failure in the body.
    let late_status = answer.as_ref().ok().and_then(|answer| answer["error"]["code"].as_u64());
    let late_status = late_status.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    let status = late_status.filter(|_| response.status().is_success()).unwrap_or(response.status());
    if !status.is_success() {
        return Err(Fault::Status {
            status,
            body: body.into_owned(),
            headers: Box::new(response.headers().clone()),
        });
    }
    answer.map_err(|_| Fault::NotJson(body.into_owned()))
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let kind = root.and_then(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
        Self::Connection {
            cause: http_client::root_cause(&error),
            refused: kind == Some(std::io::ErrorKind::ConnectionRefused),
        }
    }
}

impl Fault {
    /// How long to wait before trying again, if that is worth doing.
    fn delay_after(&self, attempt: u32) -> Option<Duration> {
        let backoff = (FIRST_DELAY * (1 << (attempt - 1))).mul_f64(1.0 - fastrand::f64() / 4.0);
        match self {
            _ if attempt >= limits::MODEL_ATTEMPTS => None,
            // Nothing listens: nearly always a server that was not started, which the user should hear at once.
            Self::Connection { refused: true, .. } => (attempt == 1).then_some(backoff),
            Self::Connection { .. } => Some(backoff),
            Self::Status { status, body, headers } => {
                let is_passing = matches!(status.as_u16(), 408 | 409 | 429 | 500..)
                    && !body.contains("insufficient_quota");
                let advised = http_client::header_text(headers, "x-should-retry")
                    .and_then(|advice| advice.parse().ok());
                advised
                    .unwrap_or(is_passing)
                    .then(|| http_client::requested_delay(headers).unwrap_or(backoff))
            }
            Self::Local(_) | Self::NotJson(_) | Self::TooLarge => None,
        }
    }
}
