//! Runs that are to come: those of triggers' slots, and those that `run --at` asked for.

use serde::Serialize;

use super::rules::PlannedStart;
use crate::clock::Timestamp;
use crate::domain::{Name, RunId, Trigger, serialize_trigger};
use crate::store::TimedRun;

#[derive(Serialize)]
pub struct Coming {
    pub scheduled_for: Timestamp,
    /// When the run starts, which may be later than its slot because of jitter or a pause.
    pub starts_at: Timestamp,
    #[serde(serialize_with = "serialize_trigger")]
    pub trigger_name: Option<Name>,
    pub tool_name: Name,
    /// The id of a run that `run --at` has recorded already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
}

impl Coming {
    pub fn of_slot(trigger: &Trigger, start: PlannedStart) -> Self {
        Self {
            scheduled_for: start.slot,
            starts_at: start.at,
            trigger_name: Some(trigger.name.clone()),
            tool_name: trigger.invokes.clone(),
            run_id: None,
        }
    }

    pub fn of_timed(run: TimedRun) -> Self {
        Self {
            scheduled_for: run.due_at,
            starts_at: run.due_at,
            trigger_name: None,
            tool_name: run.tool_name,
            run_id: Some(run.run_id),
        }
    }
}
