//! Finds the triggers that an event is for, and queues a job for each.

use serde::{Deserialize, Serialize};

use super::builtin::{
    CARD_WRITTEN, FILE_CHANGED, FILE_CREATED, NOTE_CREATED, NOTE_TRANSCRIBED, RUN_FAILED,
};
use super::glob::Glob;
use super::{inherited_causes, throttle};
use crate::clock::Timestamp;
use crate::domain::{Causes, Event, Kind, Name, Object, RunId, Sealed, Trigger, input};
use crate::error::{Error, Result};
use crate::limits;
use crate::mask::Mask;
use crate::sql::Durability;
use crate::store::{JobKind, NewJob, Transaction, Withholding};
use crate::surroundings::Surroundings;
use crate::workspace::Session;

/// An event as one trigger's job holds it.
#[derive(Serialize, Deserialize)]
pub struct Occasion {
    pub name: String,
    pub created_at: Timestamp,
    pub payload: Sealed,
    /// Masked.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub headers: Object,
    /// For a trigger with `throttle`: how many events that held back since its last run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_back: Option<u32>,
    /// The mark that its handler's tree gets, when it holds text that has become private.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withholding>,
    /// Of the run to come: this event and trigger are the last link.
    pub causes: Causes,
}

impl Occasion {
    /// The note or the card that an event of the journal is about.
    pub fn source(&self) -> Option<String> {
        match self.name.as_str() {
            NOTE_CREATED | NOTE_TRANSCRIBED => Some(format!("note:{}", self.text_of("entry_id")?)),
            CARD_WRITTEN => Some(format!("card:{}", self.text_of("card_id")?)),
            _ => None,
        }
    }

    /// The root that an event such as `run.failed` is about.
    pub fn run(&self) -> Option<RunId> {
        if !self.name.starts_with("run.") {
            return None;
        }
        self.text_of("run_id")?.parse().ok()
    }

    fn text_of(&self, key: &str) -> Option<String> {
        let json = self.payload.0.replace(Sealed::MARK, "");
        let payload: Object = serde_json::from_str(&json).ok()?;
        Some(payload.get(key)?.as_str()?.to_owned())
    }
}

/// A handler to come.
#[derive(Serialize)]
pub struct Addressed {
    pub run_id: RunId,
    pub trigger_name: Name,
}

/// An event from outside, checked.
pub fn new_event(name: &str, payload: Object, surroundings: &Surroundings) -> Result<Event> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    {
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

/// In name order, as the graph has them.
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
        // While the network is down, two handlers of failures would each start the other.
        let handlers: Vec<Name> = triggers.iter().map(|it| it.name.clone()).collect();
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

/// Takes an event from outside. Its jobs are on the disk when this returns. One that has been delivered before gets none.
pub fn accept(session: &Session, event: &Event) -> Result<Vec<Addressed>> {
    session.sync_kinds(&[Kind::Trigger])?;
    let mask = Mask::of(session)?;
    let (store, hook) = (&session.store, event.hook.as_ref().map_or("", Name::as_str));
    store.write(Durability::Full, |tx| {
        // A delivery that no trigger wanted may come again once a filter has been corrected.
        if listeners(session, event)?.is_empty() {
            return enqueue(tx, session, &mask, event);
        }
        let times = event
            .delivery_id
            .as_ref()
            .map(|id| tx.tally(&format!("delivery {id} of {} to {hook}", event.name)));
        if times.transpose()? > Some(1) {
            Ok(Vec::new())
        } else {
            enqueue(tx, session, &mask, event)
        }
    })
}

/// Goes by the triggers as the graph has them.
pub fn enqueue(
    tx: &Transaction,
    session: &Session,
    mask: &Mask,
    event: &Event,
) -> Result<Vec<Addressed>> {
    throttle::drop_outdated(tx, event)?;
    enqueue_for(tx, mask, event, JobKind::Event, &listeners(session, event)?)
}

/// Gives no handler for a trigger whose `throttle` holds the event back.
pub(super) fn enqueue_for(
    tx: &Transaction,
    mask: &Mask,
    event: &Event,
    kind: JobKind,
    triggers: &[Trigger],
) -> Result<Vec<Addressed>> {
    let (heard_by, mut addressed): (Vec<Name>, _) = (
        triggers.iter().map(|it| it.name.clone()).collect(),
        Vec::new(),
    );
    for Trigger { name, throttle, .. } in triggers {
        let mut occasion = Occasion {
            name: event.name.clone(),
            created_at: event.created_at,
            payload: mask.seal(&event.payload),
            headers: mask.object(&event.headers),
            held_back: None,
            withheld: None,
            causes: event.leading_to(name, &heard_by),
        };
        if let Some(about) = occasion.run() {
            occasion.withheld = tx.mark_passed_on_by(about)?;
        }
        let admitted = match throttle {
            Some(quiet) => throttle::admit(tx, name, *quiet, event, occasion)?,
            None => Some(occasion),
        };
        addressed.extend(
            admitted
                .map(|work| add_job(tx, kind, name, &event.key, work))
                .transpose()?,
        );
    }
    Ok(addressed)
}

pub(super) fn add_job(
    tx: &Transaction,
    kind: JobKind,
    name: &Name,
    key: &str,
    work: Occasion,
) -> Result<Addressed> {
    // Files, notes and cards are handled in their order. A hung alert or webhook must not hold up the next.
    let is_in_order = ["file.", "note.", "card."]
        .iter()
        .any(|start| work.name.starts_with(start));
    let width = Some(if is_in_order {
        1
    } else {
        limits::HANDLERS_OF_ONE_TRIGGER
    });
    // Whoever took the event in has the environment that its handlers expect. Any scheduler could have seen a file.
    let (is_kept, run_id) = (kind != JobKind::File, RunId::generate());
    if let Some(source) = work.source() {
        tx.note_journal_cause(run_id, &source)?;
    }
    if let Some(withholding) = work.withheld {
        tx.withhold_tree(run_id, withholding)?;
    }
    tx.enqueue(NewJob {
        kind,
        name,
        key,
        is_kept,
        width,
        run_id,
        work,
    })?;
    Ok(Addressed {
        run_id,
        trigger_name: name.clone(),
    })
}
