//! Beginning and ending a pause of all schedules.

use chrono::SubsecRound;

use crate::domain::Span;
use crate::error::Result;
use crate::sql::Durability;
use crate::store::{Pause, Store};

/// A pause that is going on keeps its start, and its reason unless there is a new one.
pub fn begin(store: &Store, length: Option<Span>, reason: Option<String>) -> Result<Pause> {
    // As it will be stored.
    let now = store.now().trunc_subsecs(3);
    store.write(Durability::Full, |tx| {
        let (since, earlier) = tx
            .pause_at(now)?
            .map_or((now, None), |going| (going.since, going.reason));
        let until = length.map(|length| now + length.delta());
        let pause = Pause {
            since,
            until,
            reason: reason.or(earlier),
        };
        tx.put_pause(&pause).map(|()| pause)
    })
}

/// Tells whether there was one.
pub fn end(store: &Store) -> Result<bool> {
    let now = store.now();
    store.write(Durability::Full, |tx| {
        let ended = tx.pause_at(now)?.map(|going| {
            tx.put_pause(&Pause {
                until: Some(now),
                ..going
            })
        });
        Ok(ended.transpose()?.is_some())
    })
}
