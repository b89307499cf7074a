//! Moves the events that the journal's own triggers wrote into the queue.
//!
//! The two databases share no transaction. The graph remembers each event's key, so a crash between the two
//! steps, or a second process that takes the same event, neither loses nor doubles it.

use super::outbox::JournalEvent;
use super::{Journal, Pool, Setup};
use crate::domain::builtin_events::{NOTE_CREATED, OF_JOURNAL};
use crate::domain::{Causes, Event, Kind};
use crate::error::{Error, Result};
use crate::events;
use crate::mask::Mask;
use crate::sql::Durability;
use crate::workspace::Session;

impl Pool {
    /// Queues, for a scheduler, the events of new daily notes and those that any other process or
    /// program left behind. It returns what went wrong, if a trigger listens for such events.
    pub fn look_for_events(&self, session: &Session) -> Result<Vec<Error>> {
        let workspace = &session.workspace;
        let is_heard = |name| Ok::<_, Error>(!session.store.listeners(name, false)?.is_empty());
        let mut faults = Vec::new();
        // A daily note that appears in `notes_dir` causes an event only once the journal has
        // mirrored it.
        let mirrors = workspace.notes_dir().is_some() && is_heard(NOTE_CREATED)?;
        if !mirrors && !Journal::exists(&workspace.state_dir) {
            return Ok(faults);
        }

        let look = |journal: &Journal| {
            if mirrors {
                faults.extend(journal.mirror(&Setup::of(workspace)?).err());
            }
            let left = journal.pending_events()?;
            journal.queue(
                session,
                &left,
                &events::inherited_causes(&workspace.surroundings),
            )
        };
        if let Err(fault) = self.lend(look) {
            for name in OF_JOURNAL {
                if is_heard(name)? {
                    faults.push(fault);
                    break;
                }
            }
        }
        Ok(faults)
    }
}

impl Journal {
    /// Queues the events that this connection wrote.
    pub fn queue_own_events(&self, session: &Session, causes: &Causes) -> Result<()> {
        if !self.has_own_events() {
            return Ok(());
        }
        self.queue(session, &self.own_events()?, causes)
    }

    /// Queues the events that a trigger listens for, and then removes all of `written` from the
    /// outbox.
    fn queue(&self, session: &Session, written: &[JournalEvent], causes: &Causes) -> Result<()> {
        if !written.is_empty() {
            session.sync_kinds(&[Kind::Trigger])?;
        }

        let mut heard = Vec::new();
        for written in written {
            let causes = Causes {
                depth: causes.depth.max(written.depth),
                ..causes.clone()
            };
            let event = Event {
                key: written.key.clone(),
                ..Event::new(
                    &written.name,
                    written.payload.clone(),
                    causes,
                    session.store.now(),
                )
            };
            if !events::listeners(session, &event)?.is_empty() {
                heard.push(event);
            }
        }

        if !heard.is_empty() {
            let mask = Mask::of(session)?;
            session.store.write(Durability::Full, |tx| {
                for event in &heard {
                    if tx.tally(&event.key)? == 1 {
                        events::enqueue(tx, session, &mask, event)?;
                    }
                }
                Ok(())
            })?;
        }
        self.forget_events(written)
    }
}
