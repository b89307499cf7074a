//! Sends a request to one service, and tries again for as long as that may help.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::Value;

use super::explain::explain;
use super::failure::ModelFailure;
use super::protocol::{self, CallIds};
use super::quirk::Quirks;
use super::thoughts::ThoughtFilter;
use super::transport::{self, ExchangeError};
use super::wire::WireRequest;
use super::{Model, ModelBackend, ModelCaller, ModelRequest, ReplyProgress};
use crate::domain::Reply;
use crate::error::{Error, Result};
use crate::limits;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Client {
    model: Model,
    headers: HeaderMap,
    quirks: Mutex<Quirks>,
}

impl Client {
    /// `variable` looks a name up where keys are kept. Nothing is sent yet.
    pub fn new(model: Model, variable: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(name) = &model.key_variable {
            let key = variable(name)?.filter(|key| !key.trim().is_empty());
            if key.is_some() || !model.key_is_optional {
                headers.insert(AUTHORIZATION, authorization(&model, name, key)?);
            }
        }
        Ok(Self {
            quirks: Mutex::new(Quirks::known_for(&model)),
            model,
            headers,
        })
    }

    fn send(
        &self,
        wire: &WireRequest,
        body: &Value,
        caller: &mut ModelCaller,
    ) -> Result<Reply, ExchangeError> {
        let protocol = protocol::of(wire.api);
        let mut url = self.model.base_url.clone();
        url.set_path(&protocol.path(self.model.base_url.path().trim_end_matches('/')));
        let mut headers = self.headers.clone();
        for (name, value) in protocol.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }

        let mut thoughts = ThoughtFilter::default();
        let mut show =
            |piece: &str| (caller.listener)(ReplyProgress::Text(&thoughts.leave_out(piece)));
        let answer = transport::post(url, headers, body, protocol, caller.stop, &mut show)?;

        let Some(reply) = protocol.read(&answer, &mut CallIds::taken_in(&wire.messages)) else {
            return Err(ExchangeError::NotAReply(answer.to_string()));
        };
        if protocol.may_have_cut(wire, &answer) {
            return Err(ExchangeError::PromptCut {
                read: reply.usage.input_tokens,
            });
        }
        let finish = protocol.unstated_cut(body, &answer).unwrap_or(reply.finish);
        Ok(wire.restore_reply(Reply { finish, ..reply }))
    }
}

impl ModelBackend for Client {
    fn reply(
        &self,
        request: ModelRequest,
        caller: &mut ModelCaller,
    ) -> Result<Reply, ModelFailure> {
        let mut quirks = self.quirks.lock();
        let mut attempt = 1;
        let mut wait_left = limits::MODEL_RETRY_WAIT;
        let max_attempts = if caller.is_patient {
            limits::MODEL_ATTEMPTS_UNATTENDED
        } else {
            limits::MODEL_ATTEMPTS
        };
        loop {
            let wire = WireRequest::new(&self.model, request, &quirks);
            let body = protocol::request_body(&wire);
            let fault = match self.send(&wire, &body, caller) {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            let failure = explain(&self.model, wire.api, &fault);
            if failure.is_lasting() {
                return Err(failure);
            }

            // A refusal that reveals a quirk is no attempt, provided that allowing for the quirk changes the body.
            let changes_body = |more: &Quirks| {
                protocol::request_body(&WireRequest::new(&self.model, request, more)) != body
            };
            if let Some(complaint) = fault.complaint()
                && let Some(more) = quirks
                    .suggested_by(complaint)
                    .into_iter()
                    .find(changes_body)
            {
                *quirks = more;
                continue;
            }

            // Waiting into the deadline would hide the service's reason behind "timed out".
            let time_left = caller.stop.remaining().unwrap_or(wait_left).min(wait_left);
            let delay = match fault.delay(attempt, backoff(attempt)) {
                Some(delay) if delay < time_left && attempt < max_attempts => delay,
                _ => return Err(failure),
            };
            (caller.listener)(ReplyProgress::Retrying {
                error: &failure.error,
                delay,
            });
            caller.stop.sleep(delay)?;
            wait_left -= delay;
            attempt += 1;
        }
    }
}

/// A delay that doubles with each attempt, less a random part of up to a quarter.
fn backoff(attempt: u32) -> Duration {
    let full = FIRST_DELAY
        .saturating_mul(1 << (attempt - 1).min(16))
        .min(LONGEST_DELAY);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// The body of the first request that `Client` would send.
pub fn first_body(model: &Model, request: ModelRequest) -> Value {
    protocol::request_body(&WireRequest::new(model, request, &Quirks::known_for(model)))
}

fn authorization(model: &Model, variable: &str, key: Option<String>) -> Result<HeaderValue> {
    let key = key.ok_or_else(|| {
        Error::failed(format!("{model} needs a key, and {variable} is not set")).hint(format!(
            "add `{variable}=…` to the workspace's .env, which scheduled runs read too"
        ))
    })?;
    let mut value = HeaderValue::try_from(format!("Bearer {}", key.trim())).map_err(|_| {
        Error::failed(format!(
            "{variable} holds a line break or another character that no key has"
        ))
        .hint("copy the key again")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
