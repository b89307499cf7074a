//! Starting, resuming and ending runs. Nobody here can be asked, so nothing here can grant `admin`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Deserializer};

use super::extract::{Named, ObjectBody, Options, Segment};
use super::{Asker, Reply, Served};
use crate::domain::{Protocol, Run, TokenScope};
use crate::error::{Code, Error, Result};
use crate::pipeline::{self, Frontend, Origin, Prepared, Reading, Request, Ruling};
use crate::queue::Firing;
use crate::serve::Bearer;
use crate::serve::host::{CancelOnDrop, Host};
use crate::serve::refusal::Refusal;
use crate::serve::view::{RunView, Screen, Sight};
use crate::stop::Stop;
use crate::when;
use crate::workspace::{Catalog, Session, WhenBroken};

/// How a decision made here is recorded.
const VIA: &str = "HTTP";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manner {
    wait: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Starting {
    wait: Option<bool>,
    at: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deciding {
    wait: Option<bool>,
    #[serde(default)]
    all: bool,
    reason: Option<String>,
    #[serde(default, deserialize_with = "between_commas")]
    digest: Vec<String>,
}

fn between_commas<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<String>, D::Error> {
    Ok(String::deserialize(text)?
        .split(',')
        .map(str::to_owned)
        .collect())
}

impl Deciding {
    fn ruling<'a>(&'a self, by: Option<&'a str>) -> Ruling<'a> {
        Ruling {
            via: VIA,
            is_for_all: self.all,
            reason: self.reason.as_deref(),
            digests: &self.digest,
            by,
            why_no_writing: None,
        }
    }
}

pub async fn start(
    State(host): Served,
    Extension(bearer): Asker,
    Named(name): Named,
    Options(how): Options<Starting>,
    ObjectBody(input): ObjectBody,
) -> Reply {
    let mut manner = Manner { wait: how.wait };
    if how.at.is_some() {
        // Such a run would outlast the token's revocation.
        if bearer.token().is_some() {
            return Err(bearer.refusal("start a run at a later time").into());
        }
        if how.wait == Some(true) {
            return Err(Error::usage("a run with `at` cannot be waited for").into());
        }
        manner.wait = Some(false);
    }
    drive(
        &host,
        bearer.sight()?,
        manner,
        move |session, stop, frontend| {
            let workspace = &session.workspace;
            let mut request = Request::new(name, input, Origin::manual(workspace));
            let Some(text) = how.at else {
                return run_or_detach(prepare(session, &bearer, request)?, stop, frontend);
            };
            let time = when::parse_coming(&text, workspace.zone, workspace.now());
            let time = time.map_err(|error| Error {
                code: Code::InvalidInput,
                ..error.within("at")
            })?;
            request.origin = request.origin.deferred_to(time);
            prepare(session, &bearer, request)?.defer(time)
        },
    )
    .await
}

pub async fn fire(
    State(host): Served,
    Extension(bearer): Asker,
    Named(name): Named,
    Options(manner): Options<Manner>,
    ObjectBody(payload): ObjectBody,
) -> Reply {
    drive(
        &host,
        bearer.sight()?,
        manner,
        move |session, stop, frontend| {
            session.sync()?;
            let trigger = session.trigger(&name, WhenBroken::Refuse)?.definition;
            if !payload.is_empty() && !trigger.is_for_events() {
                return Err(Error::invalid_input(format!(
                    "{name} has a schedule, so it takes no payload"
                )));
            }
            let mut request = Firing::ByHand(&payload).request(session, &trigger)?;
            request.origin.options.when_broken = WhenBroken::Refuse;
            run_or_detach(prepare(session, &bearer, request)?, stop, frontend)
        },
    )
    .await
}

pub async fn retry(
    State(host): Served,
    Extension(bearer): Asker,
    Segment(id): Segment,
    Options(manner): Options<Manner>,
) -> Reply {
    let run = find(&host, id).await?;
    drive(
        &host,
        bearer.sight()?,
        manner,
        move |session, stop, frontend| {
            pipeline::refuse_retry_without_stdin(session, &run)?;
            run_or_detach(
                prepare(session, &bearer, pipeline::retry_request(session, &run)?)?,
                stop,
                frontend,
            )
        },
    )
    .await
}

pub async fn approve(
    State(host): Served,
    Extension(bearer): Asker,
    Segment(id): Segment,
    Options(how): Options<Deciding>,
) -> Reply {
    let (run, manner) = (
        find_to_decide(&host, &bearer, id).await?,
        Manner { wait: how.wait },
    );
    drive(
        &host,
        bearer.sight()?,
        manner,
        move |session, stop, frontend| {
            let decider = bearer.decider();
            let ruling = Ruling {
                why_no_writing: bearer.why_no_writing(&session.store, &run)?,
                ..how.ruling(decider.as_deref())
            };
            pipeline::approve(session, &run, ruling, stop, frontend)
        },
    )
    .await
}

pub async fn deny(
    State(host): Served,
    Extension(bearer): Asker,
    Segment(id): Segment,
    Options(how): Options<Deciding>,
) -> Reply {
    let (run, manner) = (
        find_to_decide(&host, &bearer, id).await?,
        Manner { wait: how.wait },
    );
    drive(
        &host,
        bearer.sight()?,
        manner,
        move |session, stop, frontend| {
            pipeline::deny(
                session,
                &run,
                how.ruling(bearer.decider().as_deref()),
                stop,
                frontend,
            )
        },
    )
    .await
}

/// It takes no place, so that it works when all of them are busy.
pub async fn cancel(State(host): Served, Extension(bearer): Asker, Segment(id): Segment) -> Reply {
    let sight = bearer.sight()?;
    let (run, stop) = (find(&host, id).await?, host.stop.clone());
    let ended = host.act(move |session| {
        let ended = session
            .store
            .with_children(pipeline::cancel(session, &run, &stop)?)?;
        Ok(record(view_of(session, sight, ended)?))
    });
    ended.await.map_err(Refusal::conflict)
}

async fn find(host: &Arc<Host>, id: String) -> Result<Run> {
    host.ask(move |session| session.store.find_run(&id)).await
}

fn view_of(session: &Session, sight: Sight, run: Run) -> Result<RunView> {
    Screen::for_tree(session, run.cid)?.within(sight).run(run)
}

async fn find_to_decide(host: &Arc<Host>, bearer: &Bearer, id: String) -> Result<Run, Refusal> {
    let (run, asker) = (find(host, id).await?, bearer.clone());
    let (id, call) = (run.run_id.short(), run.clone());
    if !host
        .ask(move |session| asker.may_decide(session, &call))
        .await?
    {
        return Err(bearer.refusal(&format!("decide run {id}")).into());
    }
    // The usual refusal quotes the run's error, which is history and may be withheld.
    let (cid, sight) = (run.cid, bearer.sight()?);
    let withholds = move |session: &Session| Screen::new(session)?.within(sight).withholds(cid);
    if run.status().is_final()
        && (!bearer.may(TokenScope::Read) || host.ask(withholds).await?.is_some())
    {
        let message = format!("run {id} is not awaiting approval: it is {}", run.status());
        return Err(Refusal::conflict(Error::usage(message)));
    }
    Ok(run)
}

/// A token learns nothing of a tool outside its `--only`, not even whether there is one.
fn prepare<'a>(
    session: &'a Session,
    bearer: &Bearer,
    mut request: Request,
) -> Result<Prepared<'a>> {
    let offer = bearer.offer()?;
    let loaded = Catalog::load_typed(session, &request.tool, request.origin.options.when_broken);
    let catalog = match loaded.map_err(|error| bearer.without_source(error, &request.tool)) {
        Ok(catalog) if offer.takes(&catalog) => catalog,
        // Its hint may suggest another tool's name.
        Err(error) if offer.takes_everything() => return Err(error),
        Err(error) if offer.takes_name(&request.tool) => {
            return Err(Error {
                hint: None,
                ..error
            });
        }
        _ => return Err(bearer.refusal(&format!("run {}", request.tool))),
    };
    request.origin.caller.remote = Some(bearer.caller(Protocol::Api, None));
    request.origin.caller.servers_only = bearer.servers_only();
    pipeline::prepare_with(session, catalog, request)
}

fn run_or_detach(prepared: Prepared, stop: &Stop, frontend: Option<Frontend>) -> Result<Run> {
    match frontend {
        Some(frontend) => prepared.run(stop, frontend),
        None => prepared.detach(),
    }
}

/// A client that waits and then goes away takes its run along. For one that does not wait there is no frontend,
/// and the run goes to the queue.
async fn drive(
    host: &Arc<Host>,
    sight: Sight,
    manner: Manner,
    work: impl FnOnce(&Session, &Stop, Option<Frontend>) -> Result<Run> + Send + 'static,
) -> Reply {
    let stop = host.stop.child();
    let _while_connected = CancelOnDrop(stop.clone());
    let run = if manner.wait.unwrap_or(true) {
        host.drive(move |session, place| {
            let frontend = Frontend {
                reading: Reading::Whole,
                listener: &|update| place.hear(&update),
                ..Frontend::UNATTENDED
            };
            let run = work(session, &stop, Some(frontend))?;
            view_of(session, sight, session.store.with_children(run)?)
        })
        .await
    } else {
        host.act(move |session| view_of(session, sight, work(session, &stop, None)?))
            .await
    };
    run.map(record).map_err(Refusal::conflict)
}

fn record(run: RunView) -> Response {
    let status = if run.status.is_final() {
        StatusCode::OK
    } else {
        StatusCode::ACCEPTED
    };
    (
        status,
        [(header::LOCATION, format!("/api/runs/{}", run.run_id))],
        Json(run),
    )
        .into_response()
}
