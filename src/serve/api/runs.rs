//! Starting, resuming and ending runs. Nobody here can be asked, so nothing here can grant `admin`.

use std::cell::RefCell;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::extract::{Named, ObjectBody, Options, Segment};
use super::{Reply, Served};
use crate::domain::Run;
use crate::error::Result;
use crate::pipeline::{self, Delivery, Frontend, Origin, Request};
use crate::serve::host::{Answer, CancelOnDrop, Host};
use crate::serve::refusal::Refusal;
use crate::stop::Stop;
use crate::workspace::Session;

/// How a decision made here is recorded.
const VIA: &str = "HTTP";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manner {
    wait: Option<bool>,
}

/// The client: one that does not wait is answered as soon as the run is on record.
struct Caller<'a> {
    waits: bool,
    answer: RefCell<&'a mut Answer<Run>>,
}

impl Frontend for Caller<'_> {
    fn changed(&self, run: &Run) {
        if !self.waits && run.parent_run_id.is_none() {
            self.answer.borrow_mut().give(Ok(run.clone()));
        }
    }

    fn delivery(&self) -> Delivery {
        if self.waits { Delivery::Whole } else { Delivery::Recorded }
    }
}

pub async fn start(
    State(host): Served,
    Named(name): Named,
    Options(manner): Options<Manner>,
    ObjectBody(input): ObjectBody,
) -> Reply {
    drive(&host, manner, move |session, stop, caller| {
        let request = Request::new(name, input, Origin::manual(&session.workspace));
        pipeline::prepare(session, request)?.run(stop, caller)
    })
    .await
}

pub async fn retry(State(host): Served, Segment(id): Segment, Options(manner): Options<Manner>) -> Reply {
    let run = find(&host, id).await?;
    drive(&host, manner, move |session, stop, caller| {
        pipeline::prepare(session, pipeline::retry_request(session, &run)?)?.run(stop, caller)
    })
    .await
}

pub async fn approve(State(host): Served, Segment(id): Segment, Options(manner): Options<Manner>) -> Reply {
    let run = find(&host, id).await?;
    drive(&host, manner, move |session, stop, caller| pipeline::approve(session, &run, VIA, stop, caller))
        .await
}

pub async fn deny(State(host): Served, Segment(id): Segment, Options(manner): Options<Manner>) -> Reply {
    let run = find(&host, id).await?;
    drive(&host, manner, move |session, stop, caller| pipeline::deny(session, &run, VIA, stop, caller)).await
}

/// It takes no slot, so that it works when all of them are busy.
pub async fn cancel(State(host): Served, Segment(id): Segment) -> Reply {
    let (run, stop) = (find(&host, id).await?, host.stop.clone());
    let ended = host.ask(move |session| session.store.with_children(pipeline::cancel(session, &run, &stop)?));
    Ok(record(ended.await.map_err(Refusal::conflict)?))
}

async fn find(host: &Arc<Host>, id: String) -> Result<Run> {
    host.ask(move |session| session.store.find_run(&id)).await
}

/// A client that waits and then goes away takes its run along.
async fn drive(
    host: &Arc<Host>,
    manner: Manner,
    work: impl FnOnce(&Session, &Stop, &dyn Frontend) -> Result<Run> + Send + 'static,
) -> Reply {
    let (waits, stop) = (manner.wait.unwrap_or(true), host.stop.child());
    let _while_connected = waits.then(|| CancelOnDrop(stop.clone()));
    let run = host.drive(move |session, answer| {
        session.store.with_children(work(session, &stop, &Caller { waits, answer: RefCell::new(answer) })?)
    });
    Ok(record(run.await.map_err(Refusal::conflict)?))
}

fn record(run: Run) -> Response {
    let status = if run.status.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    (status, [(header::LOCATION, format!("/api/runs/{}", run.run_id))], Json(run)).into_response()
}
