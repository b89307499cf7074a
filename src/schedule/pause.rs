//! Beginning and ending a pause of all schedules.

use chrono::SubsecRound;

use crate::domain::Span;
use crate::error::Result;
use crate::sql::Durability;
use crate::store::{Pause, Store};

/// Pauses the schedules. A pause that is going on already keeps its start, and its reason unless there is a new one.
pub fn begin(store: &Store, length: Option<Span>, reason: Option<String>) -> Result<Pause> {
    // Times are stored to the millisecond, and the result must equal what is read back.
    let now = store.now().trunc_subsecs(3);
    store.write(Durability::Full, |tx| {
        let (since, earlier) = match tx.pause_at(now)? {
            Some(going) => (going.since, going.reason),
            None => (now, None),
        };
        let until = length.map(|length| now + length.delta());
        let pause = Pause {
            since,
            until,
            reason: reason.or(earlier),
        };
        tx.put_pause(&pause)?;
        Ok(pause)
    })
}

/// Ends the pause, and returns whether there was one.
pub fn end(store: &Store) -> Result<bool> {
    let now = store.now();
    store.write(Durability::Full, |tx| {
        let Some(going) = tx.pause_at(now)? else {
            return Ok(false);
        };
        tx.put_pause(&Pause {
            until: Some(now),
            ..going
        })?;
        Ok(true)
    })
}
