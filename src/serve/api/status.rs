//! How the workspace stands, as JSON and for Prometheus, and pausing its schedules.

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use super::extract::QueryOptions;
use super::{ApiResult, BearerExtension, HostState, respond, respond_redacted};
use crate::domain::Span;
use crate::schedule::status::Overview;
use crate::schedule::{metrics, pause};
use crate::serve::view::PauseView;

pub async fn show(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    respond_redacted(&host, &bearer, |session, redactor| {
        redactor.overview(Overview::of(session)?)
    })
    .await
}

pub async fn metrics(State(host): HostState) -> ApiResult {
    let text = host
        .ask(|session| metrics::text(session, &Overview::of(session)?))
        .await?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PauseOptions {
    #[serde(rename = "for")]
    length: Option<Span>,
    reason: Option<String>,
}

pub async fn pause(
    State(host): HostState,
    QueryOptions(options): QueryOptions<PauseOptions>,
) -> ApiResult {
    respond(&host, move |session| {
        session.sync()?;
        let pause = pause::begin(&session.store, options.length, options.reason)?;
        Ok(json!({"paused": PauseView::new(pause)}))
    })
    .await
}

pub async fn resume(State(host): HostState) -> ApiResult {
    respond(&host, |session| {
        Ok(json!({"paused": null, "changed": pause::end(&session.store)?}))
    })
    .await
}
