//! Runs the handlers of events, one at a time, and then those of the events that they cause.

use std::collections::VecDeque;

use super::watch::{self, Scan};
use super::{Firing, disabled_tool, route};
use crate::domain::{Kind, Name, Run};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::limits;
use crate::pipeline::Frontend;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Delivery, Event};
use crate::workspace::Session;

pub struct Dispatcher<'a> {
    pub session: &'a Session,
    /// Ends the handler that runs, and leaves the rest for a scheduler.
    pub stop: &'a Stop,
    pub frontend: &'a dyn Frontend,
}

/// What came of an event at one trigger.
#[derive(Debug, Clone)]
pub struct Handled {
    pub event: String,
    pub trigger: Name,
    pub outcome: Outcome,
}

#[derive(Debug, Clone)]
pub enum Outcome {
    Ran(Box<Run>),
    /// The trigger or its tool was switched off.
    Passed(String),
    /// A chain of events was cut here.
    Cut(Error),
}

/// A delivery, and the triggers whose runs led to it.
type Queued = (Delivery, Vec<Name>);

impl Handled {
    pub fn is_success(&self) -> bool {
        match &self.outcome {
            Outcome::Ran(run) => run.status.is_success(),
            Outcome::Passed(_) => true,
            Outcome::Cut(_) => false,
        }
    }
}

impl Dispatcher<'_> {
    /// Handles what this process has caused.
    pub fn dispatch(&self) -> Result<Vec<Handled>> {
        self.deliver(self.collect()?)
    }

    /// Addresses what this process has caused. What it gives is for `deliver`.
    pub fn collect(&self) -> Result<Vec<Delivery>> {
        route::collect(self.session)
    }

    /// Stores an event from outside, and handles it.
    pub fn emit(&self, event: &Event) -> Result<Vec<Handled>> {
        self.deliver(self.accept(event)?)
    }

    /// Stores an event from outside. What it gives is for `deliver`.
    pub fn accept(&self, event: &Event) -> Result<Vec<Delivery>> {
        self.session.sync_kinds(&[Kind::Trigger])?;
        self.session.store.atomically(Durability::Full, || route::address(self.session, event))
    }

    /// Handles what dead processes left, as well as what this one has caused.
    pub fn pick_up(&self) -> Result<Vec<Handled>> {
        let store = &self.session.store;
        let mut deliveries = Vec::new();
        for dead in store.dead_event_owners()? {
            deliveries.extend(store.atomically(Durability::Normal, || store.adopt_events(dead))?);
        }
        // After the adoption, so that an event which is in both databases is still recognised.
        let from_journal = Journal::exists(&self.session.workspace.state_dir).then(|| {
            route::take_from_journal(self.session, self.session.journal()?, Journal::pending_events)
        });
        let mut handled = self.deliver(deliveries)?;
        from_journal.transpose()?;
        handled.extend(self.dispatch()?);
        Ok(handled)
    }

    /// Looks once at every watched file, and handles those that are new or changed and have settled.
    pub fn watch(&self) -> Result<(Scan, Vec<Handled>)> {
        let (scan, mut deliveries) = watch::scan(self.session)?;
        deliveries.extend(route::collect(self.session)?);
        Ok((scan, self.deliver(deliveries)?))
    }

    pub fn deliver(&self, deliveries: Vec<Delivery>) -> Result<Vec<Handled>> {
        let mut queue: VecDeque<Queued> =
            deliveries.into_iter().map(|delivery| (delivery, Vec::new())).collect();
        let handled = self.work_through(&mut queue);
        let abandoned =
            queue.iter().try_for_each(|(delivery, _)| self.session.store.abandon_delivery(delivery));
        handled.and_then(|handled| abandoned.map(|()| handled))
    }

    fn work_through(&self, queue: &mut VecDeque<Queued>) -> Result<Vec<Handled>> {
        let (mut handled, mut repeats) = (Vec::new(), 0);
        while let Some((delivery, chain)) = queue.front().filter(|_| self.stop.check().is_ok()) {
            let chain = [chain.as_slice(), std::slice::from_ref(&delivery.trigger)].concat();
            let is_repeat = (1..chain.len()).any(|index| chain[..index].contains(&chain[index]));
            repeats += usize::from(is_repeat);
            let outcome = if delivery.event.depth >= limits::EVENT_DEPTH {
                cut(&chain, &format!("depth limit of {}", limits::EVENT_DEPTH))
            } else if is_repeat && repeats > limits::EVENT_REPEATS {
                cut(&chain, &format!("limit of {} repeated handlers", limits::EVENT_REPEATS))
            } else {
                self.handle(delivery)?
            };
            self.session.store.remove_delivery(delivery)?;
            handled.push(Handled {
                event: delivery.event.name.clone(),
                trigger: delivery.trigger.clone(),
                outcome,
            });
            queue.pop_front();
            queue.extend(route::collect(self.session)?.into_iter().map(|caused| (caused, chain.clone())));
        }
        Ok(handled)
    }

    fn handle(&self, delivery: &Delivery) -> Result<Outcome> {
        let entry = self.session.store.trigger(&delivery.trigger)?;
        let Some(trigger) = entry.map(|entry| entry.definition).filter(|trigger| trigger.enabled) else {
            return Ok(Outcome::Passed("the trigger was disabled or removed".into()));
        };
        if let Some(reason) = disabled_tool(self.session, &trigger) {
            return Ok(Outcome::Passed(reason));
        }
        let run = Firing::Event(&delivery.event).run(
            self.session,
            &trigger,
            delivery.run_id,
            self.stop,
            self.frontend,
        )?;
        Ok(Outcome::Ran(Box::new(run)))
    }
}

fn cut(chain: &[Name], limit: &str) -> Outcome {
    let names: Vec<&str> = chain.iter().map(Name::as_str).collect();
    let error = Error::failed(format!("the chain of events reached its {limit}: {}", names.join(" -> ")));
    Outcome::Cut(error.hint("triggers are feeding each other in a loop: narrow one with `event_filter`"))
}
