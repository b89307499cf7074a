//! Moves the events that the journal's own triggers wrote into the queue.
//!
//! The two databases share no transaction. The graph remembers each event's key, so a crash between the two
//! steps, or a second process that takes the same event, neither loses nor doubles it.

use super::{inherited_causes, route};
use crate::domain::{Causes, Event, Kind};
use crate::error::Result;
use crate::journal::{Journal, JournalEvent};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::workspace::Session;

/// Those that one connection wrote for a run with these causes.
pub fn take_journals_events(session: &Session, journal: &Journal, causes: &Causes) -> Result<()> {
    if journal.has_own_events() {
        take(session, journal, &journal.own_events()?, causes)
    } else {
        Ok(())
    }
}

/// Those that this session wrote outside any run.
pub fn take_own_events(session: &Session) -> Result<()> {
    let take = |journal: &Journal| {
        take_journals_events(
            session,
            journal,
            &inherited_causes(&session.workspace.surroundings),
        )
    };
    session
        .journals_with_events()
        .iter()
        .try_for_each(|journal| take(journal))
}

/// Those of any process, or of any other program.
pub fn take_left_events(session: &Session) -> Result<()> {
    if !Journal::exists(&session.workspace.state_dir) {
        return Ok(());
    }
    let journal = session.journal()?;
    take(
        session,
        &journal,
        &journal.pending_events()?,
        &inherited_causes(&session.workspace.surroundings),
    )
}

fn take(
    session: &Session,
    journal: &Journal,
    written: &[JournalEvent],
    causes: &Causes,
) -> Result<()> {
    let (store, mut heard) = (&session.store, Vec::new());
    if !written.is_empty() {
        session.sync_kinds(&[Kind::Trigger])?;
    }
    for JournalEvent {
        key,
        name,
        payload,
        depth,
        ..
    } in written
    {
        let causes = Causes {
            depth: causes.depth.max(*depth),
            ..causes.clone()
        };
        let event = Event {
            key: key.clone(),
            ..Event::new(name, payload.clone(), causes, session.store.now())
        };
        if !route::listeners(session, &event)?.is_empty() {
            heard.push(event);
        }
    }
    if !heard.is_empty() {
        let mask = Mask::of(session)?;
        store.write(Durability::Full, |tx| {
            heard
                .iter()
                .try_for_each(|event| match tx.tally(&event.key)? {
                    1 => route::enqueue(tx, session, &mask, event).map(drop),
                    _ => Ok(()),
                })
        })?;
    }
    journal.forget_events(written)
}
