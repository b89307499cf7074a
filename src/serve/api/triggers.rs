//! Triggers, and events from outside.

use axum::Extension;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::delivery::{Delivery, answer_to_challenge};
use super::extract::{PathName, PathSegment, QueryOptions};
use super::{ApiResult, BearerExtension, HostState, respond, respond_redacted};
use crate::error::Result;
use crate::events;
use crate::queue::{Handled, Handling};
use crate::schedule::dismiss;
use crate::schedule::view::{EventView, TriggerReport};
use crate::serve::view::{DismissedView, Redactor};
use crate::workspace::Session;

pub async fn list(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    respond_redacted(&host, &bearer, |session, redactor| {
        session.sync()?;
        TriggerReport::all(session)?
            .into_iter()
            .filter(|report| redactor.visibility.includes_tool(&report.trigger.invokes))
            .map(|report| redactor.trigger(report))
            .collect::<Result<Vec<_>>>()
    })
    .await
}

pub async fn show(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        redactor.trigger(TriggerReport::with_slots(session, &name)?)
    })
    .await
}

pub async fn dismiss(State(host): HostState, PathName(name): PathName) -> ApiResult {
    respond(&host, move |session| {
        dismiss::dismiss(session, &name).map(DismissedView::new)
    })
    .await
}

pub async fn events(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    let visibility = bearer.visibility()?;
    respond(&host, move |session| {
        session.sync()?;
        let mut events = EventView::all(session)?;
        if !visibility.is_unrestricted() {
            let mut triggers = session.store.triggers()?;
            triggers.retain(|entry| visibility.includes_tool(&entry.definition.invokes));
            for event in &mut events {
                event.triggers.retain(|name| {
                    triggers
                        .iter()
                        .any(|entry| entry.definition.name.as_str() == name)
                });
            }
            events.retain(|event| event.builtin || !event.triggers.is_empty());
        }
        Ok(events)
    })
    .await
}

/// Unknown options are allowed here: the token may be one, and senders add their own.
#[derive(Deserialize)]
pub struct EmitRouteOptions {
    #[serde(default)]
    wait: bool,
}

/// Senders give up quickly, so the answer comes once the event is on disk, and the handlers outlive the request.
pub async fn emit(
    State(host): HostState,
    PathSegment(name): PathSegment,
    QueryOptions(options): QueryOptions<EmitRouteOptions>,
    delivery: Delivery,
) -> ApiResult {
    let event = delivery.event(&name, &host.surroundings())?;
    if let Some(answer) = answer_to_challenge(&event) {
        return Ok(Json(answer).into_response());
    }
    if options.wait {
        let handled = host.handle(event).await?;
        return respond(&host, move |session| {
            let outcomes = handled.into_iter().map(|handled| outcome(session, handled));
            outcomes.collect::<Result<Vec<_>>>()
        })
        .await;
    }
    let handlers = host
        .accept_event(move |session| events::accept(session, &event))
        .await?;
    Ok((StatusCode::ACCEPTED, Json(handlers)).into_response())
}

fn outcome(session: &Session, handled: Handled) -> Result<Value> {
    let why = match handled.handling {
        Handling::Ran(run) => return Ok(json!(Redactor::for_tree(session, run.cid)?.run(*run)?)),
        Handling::Passed(reason) => reason,
        Handling::Cut(error) => error.message,
    };
    Ok(json!({"run_id": null, "trigger_name": handled.trigger, "error": why}))
}
