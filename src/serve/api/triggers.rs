//! Triggers, and events from outside.

use axum::Extension;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::delivery::{Delivery, answer_to_challenge};
use super::extract::{Named, Options, Segment};
use super::{Asker, Reply, Served, found, screened};
use crate::error::Result;
use crate::events;
use crate::queue::{Handled, Handling};
use crate::schedule::dismiss;
use crate::schedule::view::{EventView, TriggerReport};
use crate::serve::view::{DismissedView, Screen};
use crate::workspace::Session;

pub async fn list(State(host): Served, Extension(bearer): Asker) -> Reply {
    screened(&host, &bearer, |session, screen| {
        session.sync()?;
        TriggerReport::all(session)?
            .into_iter()
            .filter(|report| screen.sight.takes_tool(&report.trigger.invokes))
            .map(|report| screen.trigger(report))
            .collect::<Result<Vec<_>>>()
    })
    .await
}

pub async fn show(State(host): Served, Extension(bearer): Asker, Named(name): Named) -> Reply {
    screened(&host, &bearer, move |session, screen| {
        screen.trigger(TriggerReport::with_slots(session, &name)?)
    })
    .await
}

pub async fn dismiss(State(host): Served, Named(name): Named) -> Reply {
    found(&host, move |session| {
        dismiss::dismiss(session, &name).map(DismissedView::new)
    })
    .await
}

pub async fn events(State(host): Served, Extension(bearer): Asker) -> Reply {
    let sight = bearer.sight()?;
    found(&host, move |session| {
        session.sync()?;
        let mut events = EventView::all(session)?;
        if !sight.is_whole() {
            let mut triggers = session.store.triggers()?;
            triggers.retain(|entry| sight.takes_tool(&entry.definition.invokes));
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
pub struct Manner {
    #[serde(default)]
    wait: bool,
}

/// Senders give up quickly, so the answer comes once the event is on disk, and the handlers outlive the request.
pub async fn emit(
    State(host): Served,
    Segment(name): Segment,
    Options(manner): Options<Manner>,
    delivery: Delivery,
) -> Reply {
    let event = delivery.event(&name, &host.surroundings())?;
    if let Some(answer) = answer_to_challenge(&event) {
        return Ok(Json(answer).into_response());
    }
    if manner.wait {
        let handled = host.handle(event).await?;
        return found(&host, move |session| {
            let outcomes = handled.into_iter().map(|handled| outcome(session, handled));
            outcomes.collect::<Result<Vec<_>>>()
        })
        .await;
    }
    let handlers = host
        .take_in(move |session| events::accept(session, &event))
        .await?;
    Ok((StatusCode::ACCEPTED, Json(handlers)).into_response())
}

fn outcome(session: &Session, handled: Handled) -> Result<Value> {
    let why = match handled.handling {
        Handling::Ran(run) => return Ok(json!(Screen::for_tree(session, run.cid)?.run(*run)?)),
        Handling::Passed(reason) => reason,
        Handling::Cut(error) => error.message,
    };
    Ok(json!({"run_id": null, "trigger_name": handled.trigger, "error": why}))
}
