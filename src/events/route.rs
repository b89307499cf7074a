//! Finds the triggers that an event is for.

use super::builtin::{FILE_CHANGED, FILE_CREATED};
use super::filter;
use super::glob::Glob;
use crate::clock;
use crate::domain::{Cause, Kind, Object, Trigger, input};
use crate::error::{Error, Result};
use crate::journal::{Journal, JournalEvent};
use crate::pipeline::Origin;
use crate::sql::Durability;
use crate::store::{Delivery, Event};
use crate::workspace::Session;

/// An event from outside, checked.
pub fn new_event(name: &str, payload: Object) -> Result<Event> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(Error::usage(format!("`{name}` is not an event's name"))
            .hint("use letters, digits, `.`, `_` and `-`"));
    }
    input::check_size(&payload)?;
    Ok(Event {
        name: name.to_owned(),
        payload,
        depth: Origin::inherited_event_depth(),
        created_at: clock::now(),
    })
}

/// In name order, as the graph has them.
pub fn listeners(session: &Session, event: &Event) -> Result<Vec<Trigger>> {
    let is_about_a_file = [FILE_CREATED, FILE_CHANGED].contains(&event.name.as_str());
    let is_watched = |pattern: &str| {
        let path =
            event.payload.get("path").and_then(|path| path.as_str()).map(|path| session.workspace.path(path));
        let glob = Glob::new(pattern, |path| session.workspace.path(path)).ok();
        glob.zip(path).is_some_and(|(glob, path)| glob.matches(&path))
    };
    let mut triggers = session.store.listeners(&event.name, is_about_a_file)?;
    triggers.retain(|trigger| wants(trigger, event) && trigger.watch().is_none_or(is_watched));
    Ok(triggers)
}

pub(super) fn wants(trigger: &Trigger, event: &Event) -> bool {
    let Cause::Event { event: name, event_filter, .. } = &trigger.cause else { return false };
    // Otherwise every alert on `run.failed` that fails would call itself, and every logger on `run.completed`.
    let is_own_run = event.name.starts_with("run.")
        && event.payload.get("trigger_name").is_some_and(|cause| cause == trigger.name.as_str());
    name.as_ref().is_none_or(|name| *name == event.name)
        && !is_own_run
        && filter::passes(event_filter, &event.payload)
}

/// Stores a delivery for each trigger that listens.
pub(super) fn address(session: &Session, event: &Event) -> Result<Vec<Delivery>> {
    let add = |trigger: Trigger| session.store.add_delivery(event.clone(), trigger.name);
    listeners(session, event)?.into_iter().map(add).collect()
}

/// Turns the events that this process has caused into deliveries, against the trigger files as they are now.
pub(super) fn collect(session: &Session) -> Result<Vec<Delivery>> {
    let store = &session.store;
    if let Some(journal) = session.opened_journal() {
        take_from_journal(session, journal, Journal::own_events)?;
    }
    if !store.has_own_events()? {
        return Ok(Vec::new());
    }
    session.sync_kinds(&[Kind::Trigger])?;
    store.atomically(Durability::Normal, || {
        let deliveries = store.take_own_events()?.into_iter().map(|event| address(session, &event));
        Ok(deliveries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

/// The two databases share no transaction. An event keeps its key in the graph until the journal has
/// forgotten it, so a crash between the two steps neither loses nor doubles it.
pub(super) fn take_from_journal(
    session: &Session,
    journal: &Journal,
    read: fn(&Journal) -> Result<Vec<JournalEvent>>,
) -> Result<()> {
    if read(journal)?.is_empty() {
        return Ok(());
    }
    let taken = session.store.atomically(Durability::Full, || {
        // Read again under the graph's lock: another process may have taken them.
        let events = read(journal)?;
        for event in &events {
            session.store.add_event_once(
                &event.key,
                &event.name,
                &event.payload,
                event.depth.max(Origin::inherited_event_depth()),
            )?;
        }
        Ok(events)
    })?;
    journal.forget_events(&taken)
}
