//! Runs a trigger for an event, or tries again one that failed.

use super::Performer;
use crate::domain::{Causes, Object, Run, RunId, Trigger};
use crate::error::{Code, Error, Result};
use crate::events::{QueuedEvent, watch};
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::Request;
use crate::queue::fire::Firing;
use crate::queue::notice::{Handled, Handling, Notice};
use crate::queue::retry;
use crate::sql::Durability;
use crate::store::JobKind;

impl Performer<'_> {
    pub(super) fn handle(&self, event: QueuedEvent) -> Result<()> {
        let name = event.name.clone();
        let handling = match (self.limit_reached(&event.causes)?, self.trigger()?) {
            (Some(limit), _) => Handling::Cut(cut(&event.causes, &limit)),
            (None, Err(reason)) => Handling::Passed(reason),
            (None, Ok(trigger)) => Handling::Ran(Box::new(self.run_handler(&trigger, event)?)),
        };
        if !matches!(handling, Handling::Ran(_)) {
            self.finish()?;
        }
        self.tell(Notice::Handled(&Handled {
            position: self.job.id,
            event: name,
            trigger: self.job.name.clone(),
            handling,
        }));
        Ok(())
    }

    fn run_handler(&self, trigger: &Trigger, event: QueuedEvent) -> Result<Run> {
        let mut payload = Mask::of(self.session)?
            .unseal::<Object>(&event.payload)
            .map_err(|error| error.within(format!("the payload of {}", event.name)));
        if let Ok(payload) = &mut payload
            && let Some(count) = event.held_back
        {
            payload.insert("held_back".into(), count.into());
        }
        let firing = Firing::Event {
            name: &event.name,
            created_at: event.created_at,
            payload: payload.as_ref().map_err(Error::clone),
            headers: &event.headers,
            causes: event.causes,
        };
        let run = self.fire(trigger, firing)?;

        if self.job.kind == JobKind::File
            && let Ok(payload) = &payload
            && let Some(path) = payload.get("path").and_then(|path| path.as_str())
        {
            self.session.store.write(Durability::Normal, |tx| {
                watch::refresh_handled_file(tx, &trigger.name, path)
            })?;
        }
        Ok(run)
    }

    pub(super) fn try_again(&self, failed: RunId) -> Result<()> {
        let Ok(trigger) = self.trigger()? else {
            return self.finish();
        };
        match retry::request(self.session, &trigger, failed) {
            Ok(Some(request)) => {
                self.run(Request {
                    run_id: self.job.run_id,
                    ..request
                })?;
                Ok(())
            }
            Ok(None) => self.finish(),
            // The job stays, so that it is taken again once the graph can be read.
            Err(error) if error.code == Code::Storage => Err(error),
            Err(error) => {
                self.finish()?;
                Err(error)
            }
        }
    }

    /// Names the limit that a chain of events has gone beyond, if any. Each turn of a loop is counted here.
    fn limit_reached(&self, causes: &Causes) -> Result<Option<String>> {
        if causes.depth > limits::EVENT_DEPTH {
            return Ok(Some(format!("depth limit of {}", limits::EVENT_DEPTH)));
        }
        let Some(event) = causes.start_of_loop() else {
            return Ok(None);
        };
        let repeats = self.session.store.write(Durability::Normal, |tx| {
            tx.tally(&format!("loop from {event}"))
        })?;
        if repeats > limits::EVENT_REPEATS as i64 {
            let limit = format!("limit of {} repeated handlers", limits::EVENT_REPEATS);
            return Ok(Some(limit));
        }
        Ok(None)
    }
}

/// The error for a chain of events that is cut at `limit`.
fn cut(causes: &Causes, limit: &str) -> Error {
    let names: Vec<&str> = causes
        .links
        .iter()
        .map(|link| link.trigger.as_str())
        .collect();
    Error::failed(format!(
        "the chain of events reached its {limit}: {}",
        names.join(" -> ")
    ))
    .hint("triggers are feeding each other in a loop: narrow one with `event_filter`")
}
