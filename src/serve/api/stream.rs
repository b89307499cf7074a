//! The status changes of all processes, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::extract::QueryOptions;
use super::{ApiResult, BearerExtension, HostState};
use crate::error::{Error, Result};
use crate::serve::WorkspaceHost;
use crate::serve::view::{Redactor, Visibility};
use crate::workspace::Session;

/// How often the table of changes is polled, since other processes do not notify the server.
const INTERVAL: Duration = Duration::from_millis(100);
/// How often a quiet stream gets a comment, so that a client can tell when the server has stopped answering.
const HEARTBEAT: Duration = Duration::from_secs(5);
const BATCH: u32 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamOptions {
    after: Option<i64>,
}

struct ChangeFollower {
    host: Arc<WorkspaceHost>,
    definitions_version: watch::Receiver<u64>,
    last_id: i64,
    visibility: Visibility,
}

pub async fn follow(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<StreamOptions>,
    headers: HeaderMap,
) -> ApiResult {
    let asked = last_event_id(&headers)?.or(options.after);
    let definitions_version = host.definitions_version.subscribe();
    let newest = host.ask(|session| session.store.last_change_id()).await?;
    let last_id = asked.unwrap_or(newest).clamp(0, newest);
    let mut opening = vec![notice("ready").id(last_id.to_string())];
    if asked.is_some_and(|asked| asked > newest) {
        opening.push(notice("gap"));
    }
    let batches = stream::unfold(
        ChangeFollower {
            host,
            definitions_version,
            last_id,
            visibility: bearer.visibility()?,
        },
        async |mut follower| Some((stream::iter(follower.next().await?), follower)),
    );
    let events = stream::iter(opening)
        .chain(batches.flatten())
        .map(Ok::<_, Infallible>);
    Ok(Sse::new(events)
        .keep_alive(KeepAlive::new().interval(HEARTBEAT))
        .into_response())
}

/// The id after which a client that reconnects wants to go on.
fn last_event_id(headers: &HeaderMap) -> Result<Option<i64>> {
    let Some(value) = headers.get("last-event-id") else {
        return Ok(None);
    };
    match value.to_str().map(str::parse) {
        Ok(Ok(id)) => Ok(Some(id)),
        _ => Err(Error::usage("Last-Event-ID is not the id of an event")),
    }
}

impl ChangeFollower {
    /// Waits for the next events, or gives `None` when the server stops. A fault, such as half-edited settings, only
    /// delays them.
    async fn next(&mut self) -> Option<Vec<Event>> {
        loop {
            self.host.stop.check().ok()?;
            let after = self.last_id;
            let visibility = self.visibility.clone();
            let changes = self
                .host
                .ask(move |session| changes_after(session, visibility, after))
                .await;

            let mut events = Vec::new();
            for (id, change) in changes.unwrap_or_default() {
                if id != self.last_id + 1 {
                    events.push(notice("gap"));
                }
                self.last_id = id;
                if let Some(change) = change {
                    events.push(Event::default().id(id.to_string()).data(change.to_string()));
                }
            }
            if self.definitions_version.has_changed().unwrap_or(false) {
                self.definitions_version.mark_unchanged();
                events.push(notice("definitions"));
            }
            if !events.is_empty() {
                return Some(events);
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

/// The next changes, each with its id. One that the caller may not see has only its id. They are redacted as of now,
/// since a run may have been withheld after its change.
fn changes_after(
    session: &Session,
    visibility: Visibility,
    id: i64,
) -> Result<Vec<(i64, Option<Value>)>> {
    let changes = session.store.changes_after(id, BATCH)?;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let redactor = Redactor::new(session)?.within(visibility);
    let mut views = Vec::new();
    for change in changes {
        if redactor
            .visibility
            .includes_tree(&session.store, change.cid)?
        {
            views.push((change.id, Some(json!(redactor.change(change)?))));
        } else {
            views.push((change.id, None));
        }
    }
    Ok(views)
}

fn notice(name: &str) -> Event {
    Event::default()
        .event(name)
        .data(json!({"type": name}).to_string())
}
