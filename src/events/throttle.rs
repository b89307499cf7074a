//! Lets a trigger with `throttle` run once in that time about each subject, and holds the other events back.

use chrono::SubsecRound;

use super::builtin::{RUN_FAILED, RUN_RECOVERED};
use super::handler::{self, QueuedEvent};
use crate::domain::{Event, Name, RunId, Span, plain_text};
use crate::error::Result;
use crate::sql::Durability;
use crate::store::{JobKind, Store, Throttle, Transaction};

/// The job or the file that a built-in event is about. All events from outside share the empty subject.
fn subject_of(event: &Event) -> String {
    let keys: &[&str] = match event.name.split('.').next() {
        Some("run" | "trigger") => &["trigger_name", "tool_name"],
        Some("file") => &["path"],
        _ => &[],
    };
    keys.iter()
        .filter_map(|key| event.payload.get(*key))
        .map(plain_text)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Gives `queued` back if its handler may run now, and starts a quiet period. Otherwise stores it as the latest
/// event held back.
pub(super) fn admit(
    tx: &Transaction,
    trigger: &Name,
    quiet: Span,
    event: &Event,
    queued: QueuedEvent,
) -> Result<Option<QueuedEvent>> {
    let now = tx.now().trunc_subsecs(0);
    let subject = subject_of(event);
    match tx.throttle::<QueuedEvent>(trigger, &subject)? {
        // A period that ends further ahead than `quiet` is void: the clock went back, or `throttle` was shortened.
        Some(current) if now < current.until && current.until <= now + quiet.delta() => {
            tx.put_throttle(&Throttle {
                held: current.held + 1,
                latest: Some(queued),
                ..current
            })?;
            Ok(None)
        }
        ended => {
            tx.put_throttle(&Throttle {
                trigger: trigger.clone(),
                subject,
                event: event.name.clone(),
                until: now + quiet.delta(),
                held: 0,
                latest: None::<()>,
            })?;
            Ok(Some(QueuedEvent {
                held_back: Some(ended.map_or(0, |ended| ended.held)),
                ..queued
            }))
        }
    }
}

/// Drops the held events that `event` contradicts: a failure must not arrive after the recovery, nor the reverse.
pub(super) fn drop_outdated(tx: &Transaction, event: &Event) -> Result<()> {
    match event.name.as_str() {
        RUN_FAILED => tx.drop_held(RUN_RECOVERED, &subject_of(event)),
        RUN_RECOVERED => tx.drop_held(RUN_FAILED, &subject_of(event)),
        _ => Ok(()),
    }
}

/// Queues the last event that each throttle held back, once its quiet period is over. That starts another period.
pub fn release_held(store: &Store) -> Result<()> {
    let now = store.now().trunc_subsecs(0);
    if store
        .ended_throttles::<serde::de::IgnoredAny>(now)?
        .is_empty()
    {
        return Ok(());
    }
    store.write(Durability::Full, |tx| {
        for mut over in tx.ended_throttles::<QueuedEvent>(now)? {
            let quiet = tx
                .trigger(&over.trigger)?
                .map(|entry| entry.definition.throttle);
            let (Some(latest), Some(quiet)) = (over.latest.take(), quiet) else {
                tx.remove_throttle(&over.trigger, &over.subject)?;
                continue;
            };
            let work = QueuedEvent {
                held_back: Some(over.held),
                ..latest
            };
            let key = RunId::generate().to_string();
            handler::add_job(tx, JobKind::Event, &over.trigger, &key, work)?;
            tx.put_throttle(&Throttle {
                until: now + quiet.map(Span::delta).unwrap_or_default(),
                held: 0,
                ..over
            })?;
        }
        Ok(())
    })
}
