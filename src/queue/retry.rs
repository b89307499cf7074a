//! Queues the failed handlers of triggers with `retry_for` again, as their times come.

use crate::domain::{RunId, Trigger};
use crate::error::Result;
use crate::pipeline::{self, Origin, Request};
use crate::sql::Durability;
use crate::store::{JobKind, NewJob, Store};
use crate::workspace::Session;

pub fn queue_due(store: &Store) -> Result<()> {
    let now = Some(store.now());
    if store.retries(now)?.is_empty() {
        return Ok(());
    }
    store.write(Durability::Normal, |tx| {
        for retry in tx.retries(now)? {
            tx.enqueue(NewJob {
                kind: JobKind::Retry,
                name: &retry.trigger_name,
                key: &retry.run_id.to_string(),
                is_kept: false,
                // One at a time, so that alerts arrive in their order.
                width: Some(1),
                run_id: RunId::generate(),
                work: retry.run_id,
            })?;
            tx.remove_retry(retry.run_id)?;
        }
        Ok(())
    })
}

/// The request that tries `failed` again, like `runs retry` but still as the trigger's own run. `None` if that run
/// has been pruned.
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
