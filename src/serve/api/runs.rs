//! The routes that start, resume and end runs. No person can be asked through them, so they never grant `admin`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Deserializer};

use super::extract::{ObjectBody, PathName, PathSegment, QueryOptions};
use super::{ApiResult, BearerExtension, HostState};
use crate::domain::{CallerProtocol, Run, TokenScope};
use crate::error::{Code, Error, Result};
use crate::pipeline::{self, DecisionParams, Frontend, Origin, OutputMode, Prepared, Request};
use crate::queue::Firing;
use crate::serve::Bearer;
use crate::serve::host::{CancelOnDrop, WorkspaceHost};
use crate::serve::refusal::Refusal;
use crate::serve::view::{Redactor, RunView, Visibility};
use crate::stop::Stop;
use crate::when;
use crate::workspace::{Catalog, Session, WhenBroken};

/// How a decision made here is recorded.
const VIA: &str = "HTTP";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitOptions {
    wait: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartRunOptions {
    wait: Option<bool>,
    at: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecisionOptions {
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

impl DecisionOptions {
    fn params<'a>(&'a self, by: Option<&'a str>) -> DecisionParams<'a> {
        DecisionParams {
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
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<StartRunOptions>,
    ObjectBody(input): ObjectBody,
) -> ApiResult {
    let mut wait = options.wait;
    if options.at.is_some() {
        // Such a run would outlast the token's revocation.
        if bearer.token().is_some() {
            return Err(bearer.refusal("start a run at a later time").into());
        }
        if options.wait == Some(true) {
            return Err(Error::usage("a run with `at` cannot be waited for").into());
        }
        wait = Some(false);
    }
    drive(
        &host,
        bearer.visibility()?,
        wait,
        move |session, stop, frontend| {
            let workspace = &session.workspace;
            let mut request = Request::new(name, input, Origin::manual(workspace));
            let Some(text) = options.at else {
                return run_or_detach(prepare(session, &bearer, request)?, stop, frontend);
            };
            let time =
                when::parse_coming(&text, workspace.zone, workspace.now()).map_err(|error| {
                    Error {
                        code: Code::InvalidInput,
                        ..error.within("at")
                    }
                })?;
            request.origin = request.origin.deferred_to(time);
            prepare(session, &bearer, request)?.defer(time)
        },
    )
    .await
}

pub async fn fire(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<WaitOptions>,
    ObjectBody(payload): ObjectBody,
) -> ApiResult {
    drive(
        &host,
        bearer.visibility()?,
        options.wait,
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
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
    QueryOptions(options): QueryOptions<WaitOptions>,
) -> ApiResult {
    let run = find(&host, id).await?;
    drive(
        &host,
        bearer.visibility()?,
        options.wait,
        move |session, stop, frontend| {
            pipeline::refuse_retry_without_stdin(session, &run)?;
            let request = pipeline::retry_request(session, &run)?;
            run_or_detach(prepare(session, &bearer, request)?, stop, frontend)
        },
    )
    .await
}

pub async fn approve(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
    QueryOptions(options): QueryOptions<DecisionOptions>,
) -> ApiResult {
    let run = find_to_decide(&host, &bearer, id).await?;
    drive(
        &host,
        bearer.visibility()?,
        options.wait,
        move |session, stop, frontend| {
            let decider = bearer.decider();
            let params = DecisionParams {
                why_no_writing: bearer.why_no_writing(&session.store, &run)?,
                ..options.params(decider.as_deref())
            };
            pipeline::approve(session, &run, params, stop, frontend)
        },
    )
    .await
}

pub async fn deny(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
    QueryOptions(options): QueryOptions<DecisionOptions>,
) -> ApiResult {
    let run = find_to_decide(&host, &bearer, id).await?;
    drive(
        &host,
        bearer.visibility()?,
        options.wait,
        move |session, stop, frontend| {
            let decider = bearer.decider();
            let params = options.params(decider.as_deref());
            pipeline::deny(session, &run, params, stop, frontend)
        },
    )
    .await
}

/// Cancelling takes no place, so it works when all of them are busy.
pub async fn cancel(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
) -> ApiResult {
    let visibility = bearer.visibility()?;
    let run = find(&host, id).await?;
    let stop = host.stop.clone();
    let ended = host.act(move |session| {
        let ended = session
            .store
            .with_children(pipeline::cancel(session, &run, &stop)?)?;
        Ok(run_response(view_of(session, visibility, ended)?))
    });
    ended.await.map_err(Refusal::conflict)
}

async fn find(host: &Arc<WorkspaceHost>, id: String) -> Result<Run> {
    host.ask(move |session| session.store.find_run(&id)).await
}

fn view_of(session: &Session, visibility: Visibility, run: Run) -> Result<RunView> {
    Redactor::for_tree(session, run.cid)?
        .within(visibility)
        .run(run)
}

/// Finds a run that the caller wants to approve or deny, and checks that they may.
async fn find_to_decide(
    host: &Arc<WorkspaceHost>,
    bearer: &Bearer,
    id: String,
) -> Result<Run, Refusal> {
    let run = find(host, id).await?;
    let id = run.run_id.short();
    let may_decide = {
        let bearer = bearer.clone();
        let run = run.clone();
        host.ask(move |session| bearer.may_decide(session, &run))
            .await?
    };
    if !may_decide {
        return Err(bearer.refusal(&format!("decide run {id}")).into());
    }

    // The pipeline's own refusal of an ended run quotes its error, which this caller may not be allowed to read.
    let cid = run.cid;
    let visibility = bearer.visibility()?;
    let withholds =
        move |session: &Session| Redactor::new(session)?.within(visibility).withholds(cid);
    if run.status().is_final()
        && (!bearer.may(TokenScope::Read) || host.ask(withholds).await?.is_some())
    {
        let message = format!("run {id} is not awaiting approval: it is {}", run.status());
        return Err(Refusal::conflict(Error::usage(message)));
    }
    Ok(run)
}

/// Prepares a run as the caller. A token learns nothing of a tool outside its `--only`, not even whether it exists.
fn prepare<'a>(
    session: &'a Session,
    bearer: &Bearer,
    mut request: Request,
) -> Result<Prepared<'a>> {
    let offer = bearer.offer()?;
    let loaded = Catalog::load_typed(session, &request.tool, request.origin.options.when_broken);
    let catalog = match loaded.map_err(|error| bearer.without_source(error, &request.tool)) {
        Ok(catalog) if offer.allows(&catalog) => catalog,
        // The error's hint may suggest another tool's name, so only a caller who may run every tool gets it.
        Err(error) if offer.allows_everything() => return Err(error),
        Err(error) if offer.allows_name(&request.tool) => {
            return Err(Error {
                hint: None,
                ..error
            });
        }
        _ => return Err(bearer.refusal(&format!("run {}", request.tool))),
    };
    request.origin.caller.remote = Some(bearer.caller(CallerProtocol::Api, None));
    request.origin.caller.servers_only = bearer.servers_only();
    pipeline::prepare_with(session, catalog, request)
}

fn run_or_detach(prepared: Prepared, stop: &Stop, frontend: Option<Frontend>) -> Result<Run> {
    match frontend {
        Some(frontend) => prepared.run(stop, frontend),
        None => prepared.detach(),
    }
}

/// Does `work` and answers with its run. If a client waits and then goes away, its run is cancelled. For one that
/// does not wait, `work` gets no frontend, and the run goes to the queue.
async fn drive(
    host: &Arc<WorkspaceHost>,
    visibility: Visibility,
    wait: Option<bool>,
    work: impl FnOnce(&Session, &Stop, Option<Frontend>) -> Result<Run> + Send + 'static,
) -> ApiResult {
    drive_boxed(host, visibility, wait.unwrap_or(true), Box::new(work)).await
}

type RunWork = Box<dyn FnOnce(&Session, &Stop, Option<Frontend>) -> Result<Run> + Send>;

/// The body of `drive`, which is compiled only once this way.
async fn drive_boxed(
    host: &Arc<WorkspaceHost>,
    visibility: Visibility,
    waits: bool,
    work: RunWork,
) -> ApiResult {
    let stop = host.stop.child();
    let _while_connected = CancelOnDrop(stop.clone());
    let run = if waits {
        host.drive(move |session, place| {
            let frontend = Frontend {
                reading: OutputMode::Whole,
                listener: &|update| place.on_update(&update),
                ..Frontend::UNATTENDED
            };
            let run = work(session, &stop, Some(frontend))?;
            view_of(session, visibility, session.store.with_children(run)?)
        })
        .await
    } else {
        host.act(move |session| view_of(session, visibility, work(session, &stop, None)?))
            .await
    };
    run.map(run_response).map_err(Refusal::conflict)
}

fn run_response(run: RunView) -> Response {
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
