//! The journal's cards.

use axum::extract::State;
use serde::Deserialize;

use super::extract::{Options, Segment, list_limit};
use super::{Reply, Served, found};
use crate::clock;
use crate::domain::{Name, date};
use crate::journal::{CardFilter, Period};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    date: Option<String>,
    from: Option<String>,
    to: Option<String>,
    tool: Option<Name>,
    card_type: Option<String>,
    #[serde(default)]
    unread: bool,
    limit: Option<u32>,
}

pub async fn list(State(host): Served, Options(options): Options<ListOptions>) -> Reply {
    found(&host, move |session| {
        let today = clock::today(session.workspace.zone);
        let day = |end: Option<String>| {
            end.or(options.date.clone()).map(|text| date::parse(&text, today)).transpose()
        };
        let period = Period {
            from: day(options.from)?,
            to: day(options.to)?,
            limit: Some(list_limit(options.limit)?),
        };
        let ListOptions { tool, card_type, unread, .. } = options;
        session.journal()?.cards(&CardFilter { period, tool, card_type, only_unread: unread })
    })
    .await
}

pub async fn read(State(host): Served, Segment(id): Segment) -> Reply {
    found(&host, move |session| session.journal()?.read_card(&id)).await
}
