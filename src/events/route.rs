//! Finds the triggers that an event is for, and queues a job for each.

use super::builtin::{FILE_CHANGED, FILE_CREATED, RUN_FAILED};
use super::glob::Glob;
use super::handler::{QueuedEvent, QueuedHandler, add_job};
use super::{inherited_causes, throttle};
use crate::domain::{Event, Kind, Name, Object, Trigger, input};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{JobKind, Transaction};
use crate::surroundings::Surroundings;
use crate::workspace::Session;

/// Makes an event that comes from outside, after checking its name and its size.
pub fn new_event(name: &str, payload: Object, surroundings: &Surroundings) -> Result<Event> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(Error::usage(format!("`{name}` is not an event's name"))
            .hint("use letters, digits, `.`, `_` and `-`"));
    }
    input::check_size(&payload)?;
    Ok(Event::new(
        name,
        payload,
        inherited_causes(surroundings),
        surroundings.clock.now(),
    ))
}

/// The triggers that `event` starts, in name order. They are read from the graph, without a sync.
pub fn listeners(session: &Session, event: &Event) -> Result<Vec<Trigger>> {
    let is_about_a_file = [FILE_CREATED, FILE_CHANGED].contains(&event.name.as_str());
    let is_watched = |pattern: &str| {
        let path = event
            .payload
            .get("path")
            .and_then(|path| path.as_str())
            .map(|path| session.workspace.path(path));
        let glob = Glob::of_watch(&session.workspace, pattern).ok();
        glob.zip(path)
            .is_some_and(|(glob, path)| glob.matches(&path))
    };
    let mut triggers = match &event.hook {
        Some(name) => Vec::from_iter(session.store.trigger(name)?.map(|entry| entry.definition)),
        None => session.store.listeners(&event.name, is_about_a_file)?,
    };
    if event.name == RUN_FAILED {
        // A handler of failures does not hear of those that it caused, directly or through other such handlers.
        // While the network is down, two of them would each start the other.
        let handlers: Vec<Name> = triggers
            .iter()
            .map(|trigger| trigger.name.clone())
            .collect();
        for link in event.causes.links.iter().rev() {
            if !handlers.contains(&link.trigger) {
                break;
            }
            triggers.retain(|trigger| trigger.name != link.trigger);
        }
    }
    triggers.retain(|trigger| trigger.wants(event) && trigger.watch().is_none_or(is_watched));
    Ok(triggers)
}

/// Queues the handlers of an event from outside. Their jobs are on the disk when this returns. A repeated delivery
/// gets none.
pub fn accept(session: &Session, event: &Event) -> Result<Vec<QueuedHandler>> {
    session.sync_kinds(&[Kind::Trigger])?;
    let mask = Mask::of(session)?;
    let hook = event.hook.as_ref().map_or("", Name::as_str);
    session.store.write(Durability::Full, |tx| {
        // A delivery that no trigger wanted may come again once a filter has been corrected.
        if listeners(session, event)?.is_empty() {
            return enqueue(tx, session, &mask, event);
        }
        if let Some(id) = &event.delivery_id {
            let deliveries = tx.tally(&format!("delivery {id} of {} to {hook}", event.name))?;
            if deliveries > 1 {
                return Ok(Vec::new());
            }
        }
        enqueue(tx, session, &mask, event)
    })
}

/// Queues the handlers of `event` within the caller's transaction. The triggers are not synced first.
pub fn enqueue(
    tx: &Transaction,
    session: &Session,
    mask: &Mask,
    event: &Event,
) -> Result<Vec<QueuedHandler>> {
    throttle::drop_outdated(tx, event)?;
    enqueue_for(tx, mask, event, JobKind::Event, &listeners(session, event)?)
}

/// Queues a handler for each of `triggers`, except those whose `throttle` holds the event back.
pub(super) fn enqueue_for(
    tx: &Transaction,
    mask: &Mask,
    event: &Event,
    kind: JobKind,
    triggers: &[Trigger],
) -> Result<Vec<QueuedHandler>> {
    let heard_by: Vec<Name> = triggers
        .iter()
        .map(|trigger| trigger.name.clone())
        .collect();
    let mut handlers = Vec::new();
    for Trigger { name, throttle, .. } in triggers {
        let mut queued = QueuedEvent {
            name: event.name.clone(),
            created_at: event.created_at,
            payload: mask.seal(&event.payload),
            headers: mask.object(&event.headers),
            held_back: None,
            withheld: None,
            causes: event.leading_to(name, &heard_by),
        };
        if let Some(about) = queued.run() {
            queued.withheld = tx.mark_passed_on_by(about)?;
        }
        let admitted = match throttle {
            Some(quiet) => throttle::admit(tx, name, *quiet, event, queued)?,
            None => Some(queued),
        };
        if let Some(queued) = admitted {
            handlers.push(add_job(tx, kind, name, &event.key, queued)?);
        }
    }
    Ok(handlers)
}
