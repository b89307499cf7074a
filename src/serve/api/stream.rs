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

use super::extract::Options;
use super::{Asker, Reply, Served};
use crate::error::{Error, Result};
use crate::serve::Host;
use crate::serve::view::{Screen, Sight};
use crate::workspace::Session;

/// Other processes cannot call us, so the table is polled.
const INTERVAL: Duration = Duration::from_millis(100);
/// By a longer silence a client can tell that the server no longer answers.
const HEARTBEAT: Duration = Duration::from_secs(5);
const BATCH: u32 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    after: Option<i64>,
}

struct Follower {
    host: Arc<Host>,
    edition: watch::Receiver<u64>,
    last_id: i64,
    sight: Sight,
}

pub async fn follow(
    State(host): Served,
    Extension(bearer): Asker,
    Options(start): Options<Start>,
    headers: HeaderMap,
) -> Reply {
    let resumed = headers.get("last-event-id").map(|value| {
        let id = value.to_str().ok().and_then(|id| id.parse().ok());
        id.ok_or_else(|| Error::usage("Last-Event-ID is not the id of an event"))
    });
    let (asked, edition) = (
        resumed.transpose()?.or(start.after),
        host.edition.subscribe(),
    );
    let newest = host.ask(|session| session.store.last_change_id()).await?;
    let last_id = asked.unwrap_or(newest).clamp(0, newest);
    let mut opening = vec![notice("ready").id(last_id.to_string())];
    opening.extend(asked.filter(|asked| *asked > newest).map(|_| notice("gap")));
    let batches = stream::unfold(
        Follower {
            host,
            edition,
            last_id,
            sight: bearer.sight()?,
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

impl Follower {
    /// `None` when the server stops. A fault, such as half-edited settings, only delays the changes.
    async fn next(&mut self) -> Option<Vec<Event>> {
        loop {
            self.host.stop.check().ok()?;
            let (after, mut events) = (self.last_id, Vec::new());
            let sight = self.sight.clone();
            let changes = self
                .host
                .ask(move |session| changes_after(session, sight, after))
                .await;
            for (id, change) in changes.unwrap_or_default() {
                if id != std::mem::replace(&mut self.last_id, id) + 1 {
                    events.push(notice("gap"));
                }
                if let Some(change) = change {
                    events.push(Event::default().id(id.to_string()).data(change.to_string()));
                }
            }
            if self.edition.has_changed().unwrap_or(false) {
                self.edition.mark_unchanged();
                events.push(notice("definitions"));
            }
            if !events.is_empty() {
                return Some(events);
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

/// Each with its id, and nothing else if it is out of sight. A client may ask for old ones, whose runs have been withheld since.
fn changes_after(session: &Session, sight: Sight, id: i64) -> Result<Vec<(i64, Option<Value>)>> {
    let changes = session.store.changes_after(id, BATCH)?;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let screen = Screen::new(session)?.within(sight);
    changes
        .into_iter()
        .map(|change| {
            if !screen.sight.takes_tree(&session.store, change.cid)? {
                return Ok((change.id, None));
            }
            Ok((change.id, Some(json!(screen.change(change)?))))
        })
        .collect()
}

fn notice(name: &str) -> Event {
    Event::default()
        .event(name)
        .data(json!({"type": name}).to_string())
}
