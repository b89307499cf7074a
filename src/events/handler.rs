//! The job that runs one trigger for one event.

use serde::{Deserialize, Serialize};

use super::builtin::{CARD_WRITTEN, NOTE_CREATED, NOTE_TRANSCRIBED};
use crate::clock::Timestamp;
use crate::domain::{Causes, Name, Object, RunId, Sealed};
use crate::error::Result;
use crate::limits;
use crate::store::{JobKind, NewJob, Transaction, Withholding};

/// An event as one trigger's job holds it.
#[derive(Serialize, Deserialize)]
pub struct QueuedEvent {
    pub name: String,
    pub created_at: Timestamp,
    pub payload: Sealed,
    /// The headers of a webhook's request, masked.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub headers: Object,
    /// How many events the trigger's `throttle` has held back since its last run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_back: Option<u32>,
    /// Set when the payload holds text that has become private. The handler's tree gets this mark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withholding>,
    /// The causes of the handler's run, whose last link is this event and this trigger.
    pub causes: Causes,
}

impl QueuedEvent {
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

/// A handler whose job is in the queue, with the id that its run will have.
#[derive(Serialize)]
pub struct QueuedHandler {
    pub run_id: RunId,
    pub trigger_name: Name,
}

pub(super) fn add_job(
    tx: &Transaction,
    kind: JobKind,
    name: &Name,
    key: &str,
    work: QueuedEvent,
) -> Result<QueuedHandler> {
    // Files, notes and cards are handled in their order. A hung alert or webhook must not hold up the next.
    let is_in_order = ["file.", "note.", "card."]
        .iter()
        .any(|start| work.name.starts_with(start));
    let width = if is_in_order {
        1
    } else {
        limits::HANDLERS_OF_ONE_TRIGGER
    };
    // The process that accepted an event keeps its jobs, as it has the environment that the handlers expect. A
    // file's job is not kept, since any scheduler could have seen the file.
    let is_kept = kind != JobKind::File;
    let run_id = RunId::generate();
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
        width: Some(width),
        run_id,
        work,
    })?;
    Ok(QueuedHandler {
        run_id,
        trigger_name: name.clone(),
    })
}
