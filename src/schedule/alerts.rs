//! Fires the events about what did not happen: `trigger.overdue` and `trigger.missed`.

use serde_json::{Value, json};

use crate::domain::{Causes, Event};
use crate::error::Result;
use crate::events::{self, TRIGGER_MISSED, TRIGGER_OVERDUE};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::workspace::Session;

/// One transaction queues the handlers and notes that it has, so each episode is told once. It is one indexed
/// read while all is well.
pub fn raise(session: &Session) -> Result<()> {
    let (store, now) = (&session.store, session.workspace.now());
    if store.untold(now)?.is_empty() {
        return Ok(());
    }
    let mask = Mask::of(session)?;
    store.write(Durability::Full, |tx| {
        for (name, is_overdue, miss) in tx.untold(now)? {
            let Some(trigger) = tx.trigger(&name)?.map(|entry| entry.definition) else {
                continue;
            };
            let fire = |event: &str, details: Value| {
                let mut payload = json!({"trigger_name": name, "tool_name": trigger.invokes});
                let payload = payload
                    .as_object_mut()
                    .map(std::mem::take)
                    .into_iter()
                    .chain(details.as_object().cloned());
                events::enqueue(
                    tx,
                    session,
                    &mask,
                    &Event::new(event, payload.flatten().collect(), Causes::default(), now),
                )
            };
            miss.map(|miss| fire(TRIGGER_MISSED, json!(miss)))
                .transpose()?;
            if is_overdue {
                let (every, last) = (
                    trigger.expect_success_every,
                    tx.standing(&name)?.succeeded_at,
                );
                fire(
                    TRIGGER_OVERDUE,
                    json!({"expect_success_every": every, "last_success_at": last}),
                )?;
            }
            tx.note_told(&name, is_overdue.then_some(now))?;
        }
        Ok(())
    })
}
