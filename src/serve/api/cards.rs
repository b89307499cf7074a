//! The journal's cards, and which of its days have notes.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::extract::{PathSegment, QueryOptions};
use super::params::list_limit;
use super::{ApiResult, BearerExtension, HostState, respond};
use crate::domain::{Name, date};
use crate::error::Result;
use crate::journal::{Audience, CardFilter, Journal, ListRange, Setup};
use crate::mask::Mask;
use crate::serve::WorkspaceHost;
use crate::serve::view::shared_journal;
use crate::workspace::Session;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CardListOptions {
    id: Option<String>,
    date: Option<String>,
    from: Option<String>,
    to: Option<String>,
    tool: Option<Name>,
    card_type: Option<String>,
    #[serde(default)]
    unread: bool,
    /// Only the cards that come after the one with this id, which are older.
    before: Option<String>,
    limit: Option<u32>,
}

pub async fn list(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<CardListOptions>,
) -> ApiResult {
    respond_masked(&host, move |session| {
        let today = session.workspace.today();
        let day = |bound: Option<String>| match bound.or(options.date.clone()) {
            Some(text) => date::parse(&text, today).map(Some),
            None => Ok(None),
        };
        let visibility = bearer.visibility()?;
        let limit = list_limit(options.limit)?;
        let period = ListRange {
            from: day(options.from)?,
            to: day(options.to)?,
            // For a caller who sees only some tools, the limit is applied after the other tools' cards are dropped.
            limit: visibility.is_unrestricted().then_some(limit),
        };
        let filter = CardFilter {
            period,
            tool: options.tool,
            card_type: options.card_type,
            only_unread: options.unread,
            id: options.id,
            before: options.before,
        };

        let mut cards = shared_journal(session)?.cards(&filter, Audience::Remote)?;
        let writers = visibility.card_writers(&session.store)?;
        cards.retain(|card| writers.include(&card.tool_name));
        cards.truncate(limit as usize);
        Ok(cards)
    })
    .await
}

pub async fn read(State(host): HostState, PathSegment(id): PathSegment) -> ApiResult {
    respond_masked(&host, move |session| {
        shared_journal(session)?.read_card(&id, Audience::Remote)
    })
    .await
}

/// Counts the unread cards. The page asks this of every workspace, so it must not create a journal where there is
/// none.
pub async fn unread(State(host): HostState, Extension(bearer): BearerExtension) -> ApiResult {
    let visibility = bearer.visibility()?;
    respond(&host, move |session| {
        if !Journal::exists(&session.workspace.state_dir) {
            return Ok(json!({"count": 0}));
        }
        let journal = shared_journal(session)?;
        if visibility.is_unrestricted() {
            return Ok(json!({"count": journal.unread_cards()?}));
        }
        let filter = CardFilter {
            only_unread: true,
            ..CardFilter::default()
        };
        let mut cards = journal.cards(&filter, Audience::Remote)?;
        let writers = visibility.card_writers(&session.store)?;
        cards.retain(|card| writers.include(&card.tool_name));
        Ok(json!({"count": cards.len()}))
    })
    .await
}

pub async fn note_days(State(host): HostState) -> ApiResult {
    respond(&host, |session| {
        let workspace = &session.workspace;
        let has_notes =
            Journal::exists(&workspace.state_dir) || workspace.settings.notes_dir.is_some();
        if has_notes {
            let journal = shared_journal(session)?;
            // A folder that cannot be read is an error here, though it makes nothing private.
            journal.mirror(&Setup::of(workspace)?)?;
            journal.notes_by_day()
        } else {
            Ok(BTreeMap::new())
        }
    })
    .await
}

/// Answers with what `query` finds, masked. Unlike the record of runs, the journal holds text as it was written.
async fn respond_masked<T: Serialize>(
    host: &Arc<WorkspaceHost>,
    query: impl FnOnce(&Session) -> Result<T> + Send + 'static,
) -> ApiResult {
    respond(host, |session| {
        Ok(Mask::of(session)?.value(json!(query(session)?)))
    })
    .await
}
