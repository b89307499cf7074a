//! How a sender shows that it has a trigger's secret.

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::delivery::Delivery;
use crate::clock::Timestamp;
use crate::domain::Proof;
use crate::error::{Error, Result};
use crate::limits;
use crate::serve::refusal::Refusal;
use crate::workspace::Session;

/// The value of a trigger's secret. The error names no file or variable, since the sender is not authenticated yet.
pub fn secret_of(session: &Session, variable: &str, owner: &str) -> Result<String, Refusal> {
    match session.workspace.variable(variable) {
        Ok(Some(secret)) if !secret.trim().is_empty() => Ok(secret.trim().to_owned()),
        _ => {
            let error = Error::failed(format!("this {owner} has no secret yet"));
            let error = error.hint("`tools status` says what to set");
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
        }
    }
}

/// Digests are compared, so that the time taken says nothing about the secret.
pub fn is_same_secret(offered: &str, secret: &str) -> bool {
    Sha256::digest(offered) == Sha256::digest(secret)
}

pub fn verify(proof: Proof, secret: &str, delivery: &Delivery, now: Timestamp) -> Result<()> {
    match proof {
        Proof::Token => check_token(secret, delivery),
        Proof::GitHub => check_github(secret, delivery),
        Proof::Slack => check_slack(secret, delivery, now),
        Proof::Stripe => check_stripe(secret, delivery, now),
        Proof::Standard => check_standard(secret, delivery, now),
    }
}

/// A header of Standard Webhooks. Svix sends the same under its own name.
pub fn standard_header<'a>(delivery: &'a Delivery, part: &str) -> Result<&'a str> {
    match delivery.header(&format!("svix-{part}")) {
        Some(value) if delivery.header("webhook-id").is_none() => Ok(value),
        _ => required(delivery, &format!("webhook-{part}")),
    }
}

fn check_token(secret: &str, delivery: &Delivery) -> Result<()> {
    let bearer = match delivery
        .header("authorization")
        .and_then(|value| value.split_once(' '))
    {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim()),
        _ => None,
    };
    let mut query = form_urlencoded::parse(delivery.uri.query().unwrap_or_default().as_bytes());
    let in_address = query
        .find(|(name, _)| name == "token")
        .map(|(_, token)| token);
    let offered = [
        bearer,
        delivery.header("x-gitlab-token"),
        in_address.as_deref(),
    ];
    if offered
        .iter()
        .flatten()
        .any(|token| is_same_secret(token, secret))
    {
        return Ok(());
    }
    Err(Error::denied("this webhook's token is missing or wrong")
        .hint("send it as `Authorization: Bearer TOKEN`, or add ?token=TOKEN"))
}

fn check_github(secret: &str, delivery: &Delivery) -> Result<()> {
    let offered = required(delivery, "X-Hub-Signature-256")?.strip_prefix("sha256=");
    let check = |signed: &[u8]| check_signature(secret.as_bytes(), "", signed, from_hex(offered));
    // Gitea signs the JSON, also where it posts that as a form.
    check(&delivery.body).or_else(|error| match &delivery.form_fields()[..] {
        [(name, json)] if name == "payload" => check(json.as_bytes()),
        _ => Err(error),
    })
}

fn check_slack(secret: &str, delivery: &Delivery, now: Timestamp) -> Result<()> {
    let time = required(delivery, "X-Slack-Request-Timestamp")?;
    let offered = from_hex(required(delivery, "X-Slack-Signature")?.strip_prefix("v0="));
    check_signature(
        secret.as_bytes(),
        &format!("v0:{time}:"),
        &delivery.body,
        offered,
    )?;
    check_time(time, now)
}

/// The header is `t=TIME,v1=SIGNATURE`, with one signature for each secret while they are being changed.
fn check_stripe(secret: &str, delivery: &Delivery, now: Timestamp) -> Result<()> {
    let parts = required(delivery, "Stripe-Signature")?
        .split(',')
        .map(str::trim);
    let time = parts.clone().find_map(|part| part.strip_prefix("t="));
    let time = time.ok_or_else(|| Error::denied("the header Stripe-Signature has no time"))?;
    let offered = parts.filter_map(|part| from_hex(part.strip_prefix("v1=")));
    check_signature(
        secret.as_bytes(),
        &format!("{time}."),
        &delivery.body,
        offered,
    )?;
    check_time(time, now)
}

/// The key is the secret decoded, and the header lists `v1,SIGNATURE` with spaces between.
fn check_standard(secret: &str, delivery: &Delivery, now: Timestamp) -> Result<()> {
    let id = standard_header(delivery, "id")?;
    let time = standard_header(delivery, "timestamp")?;
    let offered = standard_header(delivery, "signature")?
        .split(' ')
        .filter_map(|part| STANDARD.decode(part.strip_prefix("v1,")?).ok());
    let encoded = secret.strip_prefix("whsec_").unwrap_or(secret);
    let key = match STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')) {
        Ok(key) if !key.is_empty() => key,
        _ => {
            let error = Error::denied("this webhook's secret is not in base64");
            return Err(error.hint("set it as the sender shows it, such as whsec_…"));
        }
    };
    check_signature(&key, &format!("{id}.{time}."), &delivery.body, offered)?;
    check_time(time, now)
}

fn required<'a>(delivery: &'a Delivery, name: &str) -> Result<&'a str> {
    let value = delivery.header(name);
    value.ok_or_else(|| Error::denied(format!("the header {name} is required")))
}

fn from_hex(text: Option<&str>) -> Option<Vec<u8>> {
    hex::decode(text?).ok()
}

/// One of `offered` must be the HMAC of `start` and `body`.
fn check_signature(
    key: &[u8],
    start: &str,
    body: &[u8],
    offered: impl IntoIterator<Item = Vec<u8>>,
) -> Result<()> {
    let hmac = Hmac::<Sha256>::new_from_slice(key).map_err(|_| Error::own_fault())?;
    let hmac = hmac.chain_update(start).chain_update(body);
    for signature in offered {
        if hmac.clone().verify_slice(&signature).is_ok() {
            return Ok(());
        }
    }
    Err(Error::denied("the signature is wrong"))
}

fn check_time(seconds: &str, now: Timestamp) -> Result<()> {
    let longest = limits::SIGNATURE_AGE;
    match seconds.parse().map(|time| now.timestamp().abs_diff(time)) {
        Ok(age) if age <= longest.duration().as_secs() => Ok(()),
        _ => Err(Error::denied(format!(
            "the request's time is more than {longest} from this machine's"
        ))),
    }
}
