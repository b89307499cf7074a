//! `POST /hooks/NAME`: fires one trigger for a sender who has that trigger's own secret. The server's token opens none.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::delivery::{Delivery, answer_to_challenge};
use super::extract::Named;
use super::{Reply, Served};
use crate::clock::Timestamp;
use crate::domain::{Cause, Event, Kind, Name, Proof};
use crate::error::{Error, Result};
use crate::serve::refusal::Refusal;
use crate::workspace::Session;
use crate::{events, limits};

/// The name of the event, for a trigger that has no `event`.
const UNNAMED: &str = "webhook";

pub async fn receive(State(host): Served, Named(name): Named, delivery: Delivery) -> Reply {
    host.take_in(move |session| Ok(accept(session, name, &delivery)))
        .await?
}

fn accept(session: &Session, name: Name, delivery: &Delivery) -> Reply {
    session.sync_kinds(&[Kind::Trigger])?;
    let trigger = session
        .store
        .trigger(&name)?
        .map(|entry| entry.definition)
        .filter(|it| it.enabled);
    let Some((webhook, Cause::Event { event, .. })) =
        trigger.and_then(|it| Some((it.webhook?, it.cause)))
    else {
        return Err(Error::not_found(format!("there is no webhook named {name}")).into());
    };
    // A stranger is not told of this workspace's files or variables.
    let secret = session
        .workspace
        .variable(&webhook.secret)
        .ok()
        .flatten()
        .filter(|it| !it.trim().is_empty());
    let unset =
        || Error::failed("this webhook has no secret yet").hint("`tools status` says what to set");
    let secret = secret.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, unset()))?;
    verify(
        webhook.verify,
        secret.trim(),
        delivery,
        session.workspace.now(),
    )
    .map_err(|error| Refusal::new(StatusCode::UNAUTHORIZED, error))?;

    let event = Event {
        hook: Some(name),
        ..delivery.event(
            event.as_deref().unwrap_or(UNNAMED),
            &session.workspace.surroundings,
        )?
    };
    if let Some(answer) = answer_to_challenge(&event) {
        return Ok(Json(answer).into_response());
    }
    if webhook.verify != Proof::Slack {
        return Ok((StatusCode::ACCEPTED, Json(events::accept(session, &event)?)).into_response());
    }
    // Slack's test of the certificate is no command.
    if !event.payload.contains_key("ssl_check") {
        events::accept(session, &event)?;
    }
    // It shows any other answer to whoever typed a command.
    Ok(StatusCode::OK.into_response())
}

fn verify(proof: Proof, secret: &str, delivery: &Delivery, now: Timestamp) -> Result<()> {
    let required = |name: &str| {
        delivery
            .header(name)
            .ok_or_else(|| Error::denied(format!("the header {name} is required")))
    };
    match proof {
        Proof::Token => check_token(secret, delivery),
        Proof::GitHub => check_signature(
            secret,
            "",
            delivery,
            required("X-Hub-Signature-256")?.strip_prefix("sha256="),
        ),
        Proof::Slack => {
            let time = required("X-Slack-Request-Timestamp")?;
            check_signature(
                secret,
                &format!("v0:{time}:"),
                delivery,
                required("X-Slack-Signature")?.strip_prefix("v0="),
            )?;
            let (age, longest) = (
                time.parse().map(|time| now.timestamp().abs_diff(time)),
                limits::SIGNATURE_AGE,
            );
            match age {
                Ok(age) if age <= longest.duration().as_secs() => Ok(()),
                _ => Err(Error::denied(format!(
                    "the request's time is more than {longest} from this machine's"
                ))),
            }
        }
    }
}

fn check_signature(
    secret: &str,
    start: &str,
    delivery: &Delivery,
    in_hex: Option<&str>,
) -> Result<()> {
    let is_right = || {
        let signed = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .ok()?
            .chain_update(start)
            .chain_update(&delivery.body);
        signed.verify_slice(&hex::decode(in_hex?).ok()?).ok()
    };
    is_right().ok_or_else(|| Error::denied("the signature is wrong"))
}

fn check_token(secret: &str, delivery: &Delivery) -> Result<()> {
    let bearer = delivery
        .header("authorization")
        .and_then(|value| value.split_once(' '));
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let mut query = form_urlencoded::parse(delivery.uri.query().unwrap_or_default().as_bytes());
    let in_address = query
        .find(|(name, _)| name == "token")
        .map(|(_, token)| token);
    let offered = [
        bearer,
        delivery.header("x-gitlab-token"),
        in_address.as_deref(),
    ];
    // Digests are compared, so that the time taken says nothing about the secret.
    match offered
        .iter()
        .flatten()
        .any(|token| Sha256::digest(token) == Sha256::digest(secret))
    {
        true => Ok(()),
        false => Err(Error::denied("this webhook's token is missing or wrong")
            .hint("send it as `Authorization: Bearer TOKEN`, or add ?token=TOKEN")),
    }
}
