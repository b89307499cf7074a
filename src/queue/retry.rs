//! Queues the failed handlers of triggers with `retry_for` again, as their times come.

use crate::domain::{RunId, Trigger};
use crate::error::Result;
use crate::pipeline::{self, Origin, Request};
use crate::sql::Durability;
use crate::store::{JobKind, NewJob, Retry, Store};
use crate::workspace::Session;

pub fn queue_due(store: &Store) -> Result<()> {
    let now = Some(store.now());
    if store.retries(now)?.is_empty() {
        return Ok(());
    }
    store.write(Durability::Normal, |tx| {
        tx.retries(now)?.iter().try_for_each(
            |Retry {
                 run_id: failed,
                 trigger_name: name,
                 ..
             }| {
                // One at a time, so that alerts arrive in their order.
                let (kind, key, width, run_id) = (
                    JobKind::Retry,
                    &failed.to_string(),
                    Some(1),
                    RunId::generate(),
                );
                tx.enqueue(NewJob {
                    kind,
                    name,
                    key,
                    is_kept: false,
                    width,
                    run_id,
                    work: failed,
                })?;
                tx.remove_retry(*failed)
            },
        )
    })
}

/// Like `runs retry`, but still the trigger's own run. `None` once history has removed the one that failed.
pub fn request(session: &Session, trigger: &Trigger, failed: RunId) -> Result<Option<Request>> {
    let store = &session.store;
    let Some((run, mut origin)) = store.run(failed)?.zip(store.origin::<Origin>(failed)?) else {
        return Ok(None);
    };
    if let Some(fired) = &mut origin.trigger
        && let Some(persistence) = &mut fired.persistence
    {
        persistence.tries += 1;
    }
    origin.grants.allow = trigger.approve.clone();
    Ok(Some(Request {
        origin,
        ..pipeline::retry_request(session, &run)?
    }))
}
