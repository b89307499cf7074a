//! The catalog of tools.

use axum::Extension;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{PathName, QueryOptions};
use super::params::{list_limit, statuses};
use super::{ApiResult, BearerExtension, HostState, respond, respond_redacted};
use crate::domain::{Name, Run, date};
use crate::error::{Error, Result};
use crate::schedule::calendar;
use crate::serve::view::Redactor;
use crate::store::Relation;
use crate::workspace::view::{TemplateView, ToolDetail, ToolView};
use crate::workspace::{Catalog, Session, WhenBroken};

/// The field that tells a caller with limits whether they may run the tool.
pub const MAY_RUN: &str = "may_run";

#[derive(Deserialize)]
pub struct ToolListOptions {
    #[serde(default)]
    all: bool,
}

pub async fn list(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<ToolListOptions>,
) -> ApiResult {
    respond(&host, move |session| {
        session.sync()?;
        let mut views = ToolView::all(session)?;
        let visibility = bearer.visibility()?;
        views.retain(|view| {
            visibility.includes_tool(&view.tool().name) && (options.all || !view.tool().internal)
        });
        Ok(views)
    })
    .await
}

pub async fn templates(State(host): HostState) -> ApiResult {
    respond(&host, |session| {
        session.sync()?;
        TemplateView::all(Some(session))
    })
    .await
}

pub async fn edges(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    let visibility = bearer.visibility()?;
    respond(&host, move |session| {
        session.sync()?;
        let mut edges = session.store.edges()?;
        edges.retain(|edge| {
            visibility.includes_tool_named(&edge.to)
                && (matches!(edge.relation, Relation::Invokes)
                    || visibility.includes_tool_named(&edge.from))
        });
        Ok(edges)
    })
    .await
}

pub async fn show(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
) -> ApiResult {
    respond_redacted(&host, &bearer.clone(), move |session, redactor| {
        let mut shown = detail(session, redactor, &name)?;
        if bearer.is_limited() {
            let offer = bearer.offer()?;
            let catalog = Catalog::load_typed(session, &name, WhenBroken::UseLastGood);
            shown[MAY_RUN] = catalog.is_ok_and(|catalog| offer.allows(&catalog)).into();
        }
        Ok(shown)
    })
    .await
}

pub fn detail(session: &Session, redactor: &Redactor, name: &Name) -> Result<Value> {
    session.sync()?;
    let detail = ToolDetail::load(session, name)?;
    let tool = detail.view.tool();
    let parameters = tool.schema_for_callers(&[]);
    let date_parameter = crate::queue::days::date_parameter(tool);
    let mut shown = json!(redactor.tool(detail)?);
    shown["parameters"] = parameters.into();
    shown["date_parameter"] = date_parameter.into();
    Ok(shown)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CalendarOptions {
    from: Option<String>,
}

pub async fn calendar(
    State(host): HostState,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<CalendarOptions>,
) -> ApiResult {
    respond(&host, move |session| {
        session.sync()?;
        session.check_is_known(&name)?;
        let today = session.workspace.today();
        let from = match options.from {
            Some(text) => Some(date::parse(&text, today)?),
            None => None,
        };
        calendar::days(session, &name, from)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DayOptions {
    day: String,
    status: Option<String>,
    limit: Option<u32>,
}

pub async fn runs_of_day(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<DayOptions>,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        session.check_is_known(&name)?;
        let day = date::parse(&options.day, session.workspace.today())?;
        let wanted = statuses(options.status.as_deref())?;
        let mut runs = calendar::runs_of(session, &name, day)?;
        runs.retain(|(_, status)| wanted.is_empty() || wanted.contains(status));
        runs.truncate(list_limit(options.limit)? as usize);

        let mut views = Vec::new();
        for (run_id, _) in runs {
            if let Some(run) = session.store.run(run_id)? {
                views.push(redactor.listed_run(run)?);
            }
        }
        Ok(views)
    })
    .await
}

pub async fn transcript(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        let run = match session.store.last_conversation(&name)? {
            Some(run) => run,
            None => last_run(session, &name)?,
        };
        redactor.transcript(run)
    })
    .await
}

pub async fn latest_run(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
) -> ApiResult {
    respond_redacted(&host, &bearer, move |session, redactor| {
        redactor.detail(session.store.run_detail(last_run(session, &name)?)?)
    })
    .await
}

/// A removed tool keeps its history, so the files are asked only when there is no run.
fn last_run(session: &Session, name: &Name) -> Result<Run> {
    if let Some(run) = session.store.last_run(name)? {
        return Ok(run);
    }
    session.tool(name, WhenBroken::UseLastGood)?;
    Err(Error::not_found(format!("{name} has not run yet")))
}
