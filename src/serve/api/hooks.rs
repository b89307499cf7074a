//! `POST /hooks/NAME`: fires one trigger for a sender who has that trigger's own secret. The server's token opens none.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::delivery::{Delivery, answer_to_challenge};
use super::extract::PathName;
use super::proof::{secret_of, standard_header, verify};
use super::{ApiResult, HostState};
use crate::domain::{Cause, Event, Kind, Name, Proof};
use crate::error::{Error, Result};
use crate::serve::refusal::Refusal;
use crate::workspace::Session;
use crate::{events, limits, text};

/// The name of the event, for a trigger that has no `event`.
const UNNAMED: &str = "webhook";

pub async fn receive(
    State(host): HostState,
    PathName(name): PathName,
    request: Request,
) -> ApiResult {
    let delivery = Delivery::read(request, limits::HOOK_BYTES).await?;
    host.accept_event(move |session| Ok(accept(session, name, &delivery)))
        .await?
}

fn accept(session: &Session, name: Name, delivery: &Delivery) -> ApiResult {
    session.sync_kinds(&[Kind::Trigger])?;
    let unknown = || {
        Refusal::from(Error::not_found(format!(
            "there is no webhook named {name}"
        )))
    };
    let trigger = session
        .store
        .trigger(&name)?
        .ok_or_else(unknown)?
        .definition;
    let (webhook, event) = match (trigger.webhook, trigger.cause) {
        (Some(webhook), Cause::Event { event, .. }) if trigger.enabled => (webhook, event),
        _ => return Err(unknown()),
    };
    let is_slack = webhook.verify == Proof::Slack;
    // Slack's test of the certificate has no signature, and is no command.
    if is_slack
        && delivery
            .form_fields()
            .iter()
            .any(|(name, _)| name == "ssl_check")
    {
        return Ok(StatusCode::OK.into_response());
    }
    let session = &session.with_recent_secrets();
    let secret = secret_of(session, &webhook.secret, "webhook")?;
    verify(webhook.verify, &secret, delivery, session.workspace.now())
        .map_err(|error| Refusal::new(StatusCode::UNAUTHORIZED, error))?;

    let surroundings = &session.workspace.surroundings;
    let mut event = delivery.event(event.as_deref().unwrap_or(UNNAMED), surroundings)?;
    event.hook = Some(name);
    if let Some(id) = signed_id(webhook.verify, delivery, &event)? {
        event.delivery_id = Some(text::digest(&id));
    }
    if let Some(answer) = answer_to_challenge(&event) {
        return Ok(Json(answer).into_response());
    }
    let handlers = events::accept(session, &event)?;
    if is_slack {
        // Slack would show any other answer to whoever typed a command.
        return Ok(StatusCode::OK.into_response());
    }
    Ok((StatusCode::ACCEPTED, Json(handlers)).into_response())
}

/// The id of a delivery, for senders whose signature covers one. It wins over the headers, so that an unsigned one
/// cannot make a repeat look new.
fn signed_id(proof: Proof, delivery: &Delivery, event: &Event) -> Result<Option<String>> {
    Ok(match proof {
        Proof::Standard => Some(standard_header(delivery, "id")?.to_owned()),
        Proof::Stripe => Some(match event.payload.get("id") {
            Some(id) => id.to_string(),
            None => String::from_utf8_lossy(&delivery.body).into_owned(),
        }),
        Proof::Token | Proof::GitHub | Proof::Slack => None,
    })
}
