//! How often tools ran, and how long that took.

use axum::Extension;
use axum::extract::State;
use serde::Deserialize;

use super::extract::{PathName, QueryOptions};
use super::params::{list_limit, statuses};
use super::{ApiResult, BearerExtension, HostState, respond};
use crate::domain::Name;
use crate::store::HistoryFilter;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatsOptions {
    tool: Option<Name>,
    since: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimesOptions {
    trigger: Option<Name>,
    status: Option<String>,
    since: Option<String>,
    until: Option<String>,
    limit: Option<u32>,
}

pub async fn list(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    QueryOptions(options): QueryOptions<StatsOptions>,
) -> ApiResult {
    respond(&host, move |session| {
        let visibility = bearer.visibility()?;
        if let Some(tool) = &options.tool {
            visibility.check_history(session, tool)?;
            session.check_is_known(tool)?;
        }
        let since = session
            .workspace
            .past_time("since", options.since.as_deref())?;
        let mut stats = session.store.stats(options.tool.as_ref(), since)?;
        stats.retain(|row| visibility.includes_tool(&row.tool_name));
        Ok(stats)
    })
    .await
}

pub async fn times(
    State(host): HostState,
    Extension(bearer): BearerExtension,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<TimesOptions>,
) -> ApiResult {
    respond(&host, move |session| {
        session.check_is_known(&name)?;
        let filter = HistoryFilter {
            tool: Some(name),
            statuses: statuses(options.status.as_deref())?,
            since: session
                .workspace
                .past_time("since", options.since.as_deref())?,
            until: session
                .workspace
                .past_time("until", options.until.as_deref())?,
            roots: bearer.visibility()?.roots(&session.store)?,
            with_calls: true,
            limit: Some(list_limit(options.limit)? as usize),
        };
        session.store.run_times(&filter, options.trigger.as_ref())
    })
    .await
}
