//! The routes that read the history: runs, their logs and transcripts, and the calls that await approval.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::json;

use super::extract::{PathSegment, QueryOptions};
use super::params::{list_limit, statuses};
use super::{ApiResult, BearerExtension, HostState, respond, respond_redacted};
use crate::domain::{Name, Run, TokenScope, date};
use crate::error::{Error, Result};
use crate::pipeline::diff::RunDiff;
use crate::pipeline::{self, LogPiece, LogReader, Origin};
use crate::serve::view::{DetailView, DiffView, Redactor, RunView, StepView, Visibility};
use crate::store::HistoryFilter;
use crate::workspace::Session;
use crate::{clock, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunListOptions {
    tool: Option<Name>,
    /// One status, or several with commas.
    status: Option<String>,
    since: Option<String>,
    until: Option<String>,
    /// In place of `since` and `until`: one local day.
    day: Option<String>,
    /// Only runs older than the one with this id.
    before: Option<String>,
    limit: Option<u32>,
    #[serde(default)]
    all: bool,
}

impl RunListOptions {
    fn filter(self, session: &Session, visibility: &Visibility) -> Result<HistoryFilter> {
        let zone = session.workspace.zone;
        let day = match self.day {
            Some(text) => Some(date::parse(&text, session.workspace.today())?),
            None => None,
        };
        let start_of = |day: Option<NaiveDate>| day.map(|day| clock::start_of_day(day, zone));
        Ok(HistoryFilter {
            tool: self.tool,
            statuses: statuses(self.status.as_deref())?,
            since: session
                .workspace
                .past_time("since", self.since.as_deref())?
                .or(start_of(day)),
            until: session
                .workspace
                .past_time("until", self.until.as_deref())?
                .or(start_of(day.and_then(|day| day.succ_opt()))),
            roots: visibility.roots(&session.store)?,
            with_calls: self.all,
            limit: Some(list_limit(self.limit)? as usize),
        })
    }
}

pub async fn list(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<RunListOptions>,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        listed(session, redactor, options)
    })
    .await
}

pub fn listed(
    session: &Session,
    redactor: &Redactor,
    options: RunListOptions,
) -> Result<Vec<RunView>> {
    let store = &session.store;
    let end = match &options.before {
        Some(id) => {
            let run = redactor
                .visibility
                .check_run(store, id, store.find_run(id))?;
            store.mark_before(run.run_id)?
        }
        None => store.mark()?,
    };
    let runs = store.runs(&options.filter(session, &redactor.visibility)?, end);
    runs.map(|run| redactor.listed_run(run?)).collect()
}

pub async fn days(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<RunListOptions>,
) -> ApiResult {
    let visibility = bearer.visibility()?;
    respond(&host, move |session| {
        if options.limit.is_some() || options.before.is_some() {
            return Err(Error::usage("the days take no `limit` or `before`")
                .hint("narrow them with `since` and `until`"));
        }
        session.store.runs_by_day(
            &options.filter(session, &visibility)?,
            session.workspace.zone,
        )
    })
    .await
}

pub async fn show(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        detail(session, redactor, session.store.find_run(&id)?)
    })
    .await
}

pub fn detail(session: &Session, redactor: &Redactor, run: Run) -> Result<DetailView> {
    let found = session.store.run_with_steps(run)?;
    let stopping = pipeline::is_stopping(&session.workspace, &found.detail.run);
    let origin = session.store.origin::<Origin>(found.detail.run.cid)?;
    let mut view = redactor.detail(found.detail)?;
    view.stopping = stopping;
    view.has_no_tool = origin.is_some_and(|origin| origin.has_no_tool);
    // The run of a command or a ping has no steps, even if some tool has the same name.
    if !view.has_no_tool {
        view.steps = found.steps.into_iter().map(StepView::new).collect();
    }
    Ok(view)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogOptions {
    pub grep: Option<String>,
    pub tail: Option<usize>,
    /// The lines that `grep` finds keep their colour codes.
    #[serde(default)]
    pub raw: bool,
    /// From the `Link` header of the page before.
    pub cursor: Option<String>,
}

pub async fn logs(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
    QueryOptions(options): QueryOptions<LogOptions>,
) -> ApiResult {
    let read = move |session: &Session| {
        let store = &session.store;
        let root = store.with_children(store.find_run_or_latest(&id)?)?;
        let redactor = Redactor::new(session)?.within(bearer.visibility()?);
        if redactor.withholds(root.cid)?.is_some() {
            return Ok(Json(json!([])).into_response());
        }
        let (pieces, next) = log_page(session, &root, &options, limits::LOG_PAGE_BYTES)?;
        let link = next.map(|cursor| [(header::LINK, link_to_page(&root, &options, &cursor))]);
        Ok((link, Json(pieces)).into_response())
    };
    Ok(host.ask(read).await?)
}

/// The `Link` header for the page of a log that starts at `cursor`.
fn link_to_page(run: &Run, options: &LogOptions, cursor: &str) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("cursor", cursor);
    if let Some(grep) = &options.grep {
        query.append_pair("grep", grep);
    }
    if let Some(tail) = options.tail {
        query.append_pair("tail", &tail.to_string());
    }
    if options.raw {
        query.append_pair("raw", "true");
    }
    let query = query.finish();
    format!("</api/runs/{}/logs?{query}>; rel=\"next\"", run.run_id)
}

/// One page of a log, and the cursor of the next. `run` must have its calls loaded, and must not be withheld.
pub fn log_page<'a>(
    session: &Session,
    run: &'a Run,
    options: &LogOptions,
    bytes: usize,
) -> Result<(Vec<LogPiece<'a>>, Option<String>)> {
    let store = &session.store;
    let calls = run.tree();
    let mut reader = if options.grep.is_some() || options.tail.is_some() {
        LogReader::by_line(options.grep.as_deref())?
    } else {
        LogReader::default()
    };
    reader.keeps_controls = options.raw;
    // A later page needs this too, for the calls that follow its cursor.
    if let Some(lines) = options.tail {
        reader.keep_last(store, &calls, lines)?;
    }
    reader.page(store, &calls, options.cursor.as_deref(), bytes)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiffOptions {
    other: Option<String>,
}

pub async fn diff(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
    QueryOptions(options): QueryOptions<DiffOptions>,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        compared(session, redactor, &id, options.other.as_deref())
    })
    .await
}

pub fn compared(
    session: &Session,
    redactor: &Redactor,
    id: &str,
    other: Option<&str>,
) -> Result<DiffView> {
    let store = &session.store;
    let find = |id: &str| {
        redactor
            .visibility
            .check_run(store, id, store.find_run_or_latest(id))
    };
    let run = find(id)?;
    let other = other.map(find).transpose()?;
    let diff = RunDiff::of(session, run, other)?;
    let mut view = redactor.diff(diff)?;
    if redactor.visibility.token_id.is_some() {
        view.hide_values_of_vars();
    }
    Ok(view)
}

pub async fn transcript(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathSegment(id): PathSegment,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        redactor.transcript(session.store.find_run(&id)?)
    })
    .await
}

pub async fn approvals(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    respond_redacted(&host, &bearer.clone(), move |session, redactor| {
        let mut shown = Vec::new();
        for waiting in session.store.waiting_calls()? {
            if !redactor
                .visibility
                .includes_tree(&session.store, waiting.call.cid)?
            {
                continue;
            }
            let may_decide =
                bearer.may(TokenScope::Approve) && bearer.may_decide(session, &waiting.call)?;
            let mut why_not = None;
            if pipeline::writes_definitions(&session.store, &waiting.call)? {
                why_not = bearer.why_no_writing(&session.store, &waiting.call)?;
            }

            let mut call = redactor.waiting(waiting)?;
            call.why_not_approve = why_not;
            if bearer.is_limited() {
                call.may_decide = Some(may_decide);
            }
            if may_decide || bearer.may(TokenScope::Read) {
                shown.push(call);
            }
        }
        Ok(shown)
    })
    .await
}
