//! The functions that only SQL on the journal has. `docs/reference/sql.md` lists them.

use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use serde_json::{Value, json};

use super::latest_tasks::LatestTasks;
use super::lookup::text_argument;
use super::{SearchQuery, daily_note};
use crate::domain::markdown;
use crate::limits;

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_INNOCUOUS);

/// The searches of the running query.
///
/// A search may have to write the index and ask a service, and neither can be done inside a query.
/// So `search()` leaves its question here and fails, and the query is run again once there is an
/// answer.
#[derive(Default)]
pub struct PendingSearches {
    pub unanswered: Option<SearchQuery>,
    /// Each question with its hits, as JSON.
    pub answered: Vec<(SearchQuery, String)>,
}

pub fn register(
    connection: &Connection,
    searches: Arc<Mutex<PendingSearches>>,
) -> rusqlite::Result<()> {
    connection.create_scalar_function("prose", 1, FLAGS, |call| {
        Ok(markdown::prose(&text_argument(call, 0)))
    })?;
    connection.create_scalar_function("tasks", 1, FLAGS, |call| {
        Ok(json!(markdown::tasks(&text_argument(call, 0))))
    })?;
    connection.create_aggregate_function("latest_tasks", 7, FLAGS, LatestTasks::default())?;
    connection.create_scalar_function("opening", 2, FLAGS, |call| {
        Ok(markdown::opening(
            &text_argument(call, 0),
            &text_argument(call, 1),
        ))
    })?;
    connection.create_scalar_function("without_links", 1, FLAGS, |call| {
        Ok(markdown::without_links(&text_argument(call, 0)))
    })?;
    connection.create_scalar_function("with_blocks", 2, FLAGS, |call| {
        let blocks = serde_json::from_str(&text_argument(call, 1)).unwrap_or_default();
        Ok(markdown::with_blocks(&text_argument(call, 0), &blocks))
    })?;
    connection.create_scalar_function("topics", 2, FLAGS, |call| {
        Ok(json!(daily_note::topics(
            &text_argument(call, 0),
            &text_argument(call, 1)
        )))
    })?;
    connection.create_scalar_function("note_title", 2, FLAGS, |call| {
        Ok(daily_note::title(
            &text_argument(call, 0),
            &call.get::<Value>(1).unwrap_or_default(),
        ))
    })?;
    connection.create_scalar_function("search", 5, FLAGS, move |call| {
        let limit = call
            .get::<Option<u32>>(1)?
            .unwrap_or(u32::MAX)
            .min(limits::LISTED) as usize;
        let question = SearchQuery {
            text: text_argument(call, 0),
            limit,
            from: call.get(2)?,
            to: call.get(3)?,
            tag: call.get(4)?,
        };
        let mut searches = searches.lock();
        if let Some((_, hits)) = searches
            .answered
            .iter()
            .find(|(asked, _)| *asked == question)
        {
            return Ok(hits.clone());
        }
        searches.unanswered = Some(question);
        let refusal = format!(
            "a query may make no more than {} different searches",
            limits::SEARCHES
        );
        Err(rusqlite::Error::UserFunctionError(refusal.into()))
    })
}
