//! Sends a request to one service, and tries again for as long as that may help.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::Value;

use super::concession::Concessions;
use super::explain::explain;
use super::failure::Failure;
use super::protocol::{self, CallIds};
use super::thoughts::Thoughts;
use super::transport::{self, Fault};
use super::wire::Wire;
use super::{Caller, Model, Progress, Request, Respondent};
use crate::domain::Reply;
use crate::error::{Error, Result};
use crate::limits;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Client {
    model: Model,
    headers: HeaderMap,
    concessions: Mutex<Concessions>,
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
            concessions: Mutex::new(Concessions::known_for(&model)),
            model,
            headers,
        })
    }

    fn send(&self, wire: &Wire, body: &Value, caller: &mut Caller) -> Result<Reply, Fault> {
        let protocol = protocol::of(wire.api);
        let mut url = self.model.base_url.clone();
        url.set_path(&protocol.path(self.model.base_url.path().trim_end_matches('/')));
        let mut headers = self.headers.clone();
        for (name, value) in protocol.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }

        let mut thoughts = Thoughts::default();
        let mut show = |piece: &str| (caller.listener)(Progress::Text(&thoughts.leave_out(piece)));
        let answer = transport::post(url, headers, body, protocol, caller.stop, &mut show)?;

        let Some(reply) = protocol.read(&answer, &mut CallIds::taken_in(&wire.messages)) else {
            return Err(Fault::NotAReply(answer.to_string()));
        };
        if protocol.may_have_cut(wire, &answer) {
            return Err(Fault::PromptCut {
                read: reply.usage.input_tokens,
            });
        }
        let finish = protocol.unstated_cut(body, &answer).unwrap_or(reply.finish);
        Ok(wire.take_back(Reply { finish, ..reply }))
    }
}

impl Respondent for Client {
    fn reply(&self, request: Request, caller: &mut Caller) -> Result<Reply, Failure> {
        let mut concessions = self.concessions.lock();
        let mut attempt = 1;
        let mut wait_left = limits::MODEL_RETRY_WAIT;
        let max_attempts = if caller.is_patient {
            limits::MODEL_ATTEMPTS_UNATTENDED
        } else {
            limits::MODEL_ATTEMPTS
        };
        loop {
            let wire = Wire::new(&self.model, request, &concessions);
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
            let changes_body = |more: &Concessions| {
                protocol::request_body(&Wire::new(&self.model, request, more)) != body
            };
            if let Some(complaint) = fault.complaint()
                && let Some(more) = concessions
                    .suggested_by(complaint)
                    .into_iter()
                    .find(changes_body)
            {
                *concessions = more;
                continue;
            }

            // Waiting into the deadline would hide the service's reason behind "timed out".
            let time_left = caller.stop.remaining().unwrap_or(wait_left).min(wait_left);
            let delay = match fault.delay(attempt, backoff(attempt)) {
                Some(delay) if delay < time_left && attempt < max_attempts => delay,
                _ => return Err(failure),
            };
            (caller.listener)(Progress::Retrying {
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
pub fn first_body(model: &Model, request: Request) -> Value {
    protocol::request_body(&Wire::new(model, request, &Concessions::known_for(model)))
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
