//! Triggers, and events from outside.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Named, ObjectBody, Options, Segment};
use super::{Reply, Served, found};
use crate::events::{self, Dispatcher, Handled, Outcome};
use crate::pipeline::Unattended;
use crate::schedule::view::{EventView, TriggerView};

pub async fn list(State(host): Served) -> Reply {
    found(&host, |session| session.sync().and_then(|_| TriggerView::all(session))).await
}

pub async fn show(State(host): Served, Named(name): Named) -> Reply {
    found(&host, move |session| TriggerView::with_slots(session, &name)).await
}

pub async fn events(State(host): Served) -> Reply {
    found(&host, |session| session.sync().and_then(|_| EventView::all(session))).await
}

/// Other options are let pass: the token may be one, and senders add their own.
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
    ObjectBody(payload): ObjectBody,
) -> Reply {
    let (event, stop, report) = (events::new_event(&name, payload)?, host.stop.clone(), host.report);
    let reply = host.drive(move |session, answer| {
        let dispatcher = Dispatcher { session, stop: &stop, frontend: &Unattended };
        let deliveries = dispatcher.accept(&event)?;
        if !manner.wait {
            let runs = deliveries.iter().map(|it| json!({"run_id": it.run_id, "trigger_name": it.trigger}));
            answer.give(Ok((StatusCode::ACCEPTED, Json(runs.collect::<Vec<_>>())).into_response()));
        }
        let handled = dispatcher.deliver(deliveries);
        let outcomes =
            handled.as_ref().map(|all| all.iter().map(outcome).collect::<Vec<_>>()).map_err(Clone::clone);
        report(handled);
        Ok(Json(outcomes?).into_response())
    });
    Ok(reply.await?)
}

fn outcome(handled: &Handled) -> Value {
    let why = match &handled.outcome {
        Outcome::Ran(run) => return json!(run),
        Outcome::Passed(reason) => reason,
        Outcome::Cut(error) => &error.message,
    };
    json!({"run_id": null, "trigger_name": handled.trigger, "error": why})
}
