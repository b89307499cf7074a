//! The JSON API. Each route gives what the command of the same name gives under `--json`.

mod cards;
mod delivery;
pub mod draft;
mod echo;
pub mod edit;
mod extract;
pub mod history;
pub mod hooks;
mod params;
pub mod pings;
mod proof;
mod runs;
mod stats;
pub mod status;
mod stream;
mod tools;
mod triggers;

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Serialize;
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::view::{Redactor, Visibility};
use super::{Bearer, WorkspaceHost};
use crate::clock;
use crate::domain::{Kind, Word};
use crate::error::Result;
use crate::workspace::Session;

type ApiResult = Result<Response, Refusal>;
type HostState = State<Arc<WorkspaceHost>>;
type BearerExtension = Extension<Bearer>;

pub fn router(host: Arc<WorkspaceHost>, allows_edits: bool) -> Router {
    Router::new()
        .route(
            "/workspace",
            get(move |host, bearer| workspace(host, bearer, allows_edits)),
        )
        .route("/status", get(status::show))
        .route("/pause", post(status::pause))
        .route("/resume", post(status::resume))
        .route("/tools", get(tools::list))
        .route("/tools/templates", get(tools::templates))
        .route("/tools/{name}", get(tools::show))
        // With the slash, a name that is also one of the routes here can be reached.
        .route("/tools/{name}/", get(tools::show))
        .route("/tools/{name}/calendar", get(tools::calendar))
        .route("/tools/{name}/calendar/runs", get(tools::runs_of_day))
        .route("/tools/{name}/times", get(stats::times))
        .route("/tools/{name}/transcript", get(tools::transcript))
        .route("/tools/{name}/runs/latest", get(tools::latest_run))
        .route("/tools/{name}/run", post(runs::start))
        .route("/graph", get(tools::edges))
        .route("/triggers", get(triggers::list))
        .route("/triggers/events", get(triggers::events))
        .route("/triggers/{name}", get(triggers::show))
        .route("/triggers/{name}/", get(triggers::show))
        .route("/triggers/{name}/fire", post(runs::fire))
        .route("/triggers/{name}/dismiss", post(triggers::dismiss))
        .route("/events/{name}", post(triggers::emit))
        .route("/runs", get(history::list))
        .route("/runs/days", get(history::days))
        .route("/runs/{id}", get(history::show))
        .route("/runs/{id}/logs", get(history::logs))
        .route("/runs/{id}/diff", get(history::diff))
        .route("/runs/{id}/transcript", get(history::transcript))
        .route("/runs/{id}/cancel", post(runs::cancel))
        .route("/runs/{id}/approve", post(runs::approve))
        .route("/runs/{id}/deny", post(runs::deny))
        .route("/runs/{id}/retry", post(runs::retry))
        .route("/stats", get(stats::list))
        .route("/approvals", get(history::approvals))
        .route("/cards", get(cards::list))
        .route("/cards/unread", get(cards::unread))
        .route("/notes/days", get(cards::note_days))
        .route("/cards/{id}/read", post(cards::read))
        .route("/stream", get(stream::follow))
        .merge(edit::router(Kind::Tool, allows_edits))
        .merge(edit::router(Kind::Trigger, allows_edits))
        .with_state(host)
}

/// Answers with what `query` finds, as JSON. That must hold no text of any run: for runs there is `respond_redacted`.
async fn respond<T: Serialize>(
    host: &Arc<WorkspaceHost>,
    query: impl FnOnce(&Session) -> Result<T> + Send + 'static,
) -> ApiResult {
    let answer = |session: &Session| Ok(Json(query(session)?).into_response());
    Ok(host.ask(answer).await?)
}

/// Answers with the views of runs that `query` makes.
async fn respond_redacted<T: Serialize>(
    host: &Arc<WorkspaceHost>,
    bearer: &Bearer,
    query: impl FnOnce(&Session, &Redactor) -> Result<T> + Send + 'static,
) -> ApiResult {
    let visibility = bearer.visibility()?;
    respond(host, |session| {
        query(session, &Redactor::new(session)?.within(visibility))
    })
    .await
}

async fn workspace(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    allows_edits: bool,
) -> ApiResult {
    let allows_edits = allows_edits && bearer.token().is_none();
    respond(&host, move |session| {
        session.sync()?;
        let problems = visible_problems(session, &bearer.visibility()?)?;
        let workspace = &session.workspace;
        Ok(json!({
            "root": workspace.root.to_string_lossy(), "version": env!("CARGO_PKG_VERSION"), "allow_edit": allows_edits,
            "timezone": workspace.zone, "now": clock::format_timestamp(workspace.now()),
            "utc_offset": workspace.now().with_timezone(&workspace.zone).format("%:z").to_string(),
            "today": workspace.today(), "problems": problems, "token": bearer.token(),
            "server_limits": bearer.servers_offer().flags(),
        }))
    })
    .await
}

/// The problems in the definitions that the caller may know of.
fn visible_problems(session: &Session, visibility: &Visibility) -> Result<Vec<Value>> {
    let mut problems = Vec::new();
    for kind in Kind::ALL {
        for (name, problem) in session.store.named_problems(*kind)? {
            let is_visible = match &name {
                Some(name) => visibility.includes_definition(&session.store, *kind, name)?,
                None => visibility.is_unrestricted(),
            };
            if is_visible {
                let mut shown = json!(problem);
                shown["kind"] = json!(kind);
                shown["name"] = json!(name);
                problems.push(shown);
            }
        }
    }
    Ok(problems)
}
