//! How the workspace stands, as JSON and for Prometheus.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::{Reply, Served, found};
use crate::schedule::metrics;
use crate::schedule::status::Overview;

pub async fn show(State(host): Served) -> Reply {
    found(&host, Overview::of).await
}

pub async fn metrics(State(host): Served) -> Reply {
    let text = host.ask(|session| metrics::text(session, &Overview::of(session)?)).await?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}
