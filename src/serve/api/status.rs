//! How the workspace stands, as JSON and for Prometheus, and pausing its schedules.

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use super::extract::Options;
use super::{Asker, Reply, Served, found, screened};
use crate::domain::Span;
use crate::schedule::status::Overview;
use crate::schedule::{metrics, pause};
use crate::serve::view::PauseView;

pub async fn show(State(host): Served, Extension(bearer): Asker) -> Reply {
    screened(&host, &bearer, |session, screen| {
        screen.overview(Overview::of(session)?)
    })
    .await
}

pub async fn metrics(State(host): Served) -> Reply {
    let text = host
        .ask(|session| metrics::text(session, &Overview::of(session)?))
        .await?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pausing {
    #[serde(rename = "for")]
    length: Option<Span>,
    reason: Option<String>,
}

pub async fn pause(State(host): Served, Options(how): Options<Pausing>) -> Reply {
    found(&host, move |session| {
        session.sync()?;
        let pause = pause::begin(&session.store, how.length, how.reason)?;
        Ok(json!({"paused": PauseView::new(pause)}))
    })
    .await
}

pub async fn resume(State(host): Served) -> Reply {
    found(&host, |session| {
        Ok(json!({"paused": null, "changed": pause::end(&session.store)?}))
    })
    .await
}
