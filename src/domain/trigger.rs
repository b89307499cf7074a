use serde::{Deserialize, Serialize};

use super::{Name, Object, TemplateValue, words};
use crate::clock::Zone;

/// When to run a tool, and with what. It serializes as its YAML fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub name: Name,
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub enabled: bool,
    #[serde(flatten)]
    pub cause: Cause,
    pub invokes: Name,
    /// A map of the tool's parameters. Its templates see `event`.
    pub scope: TemplateValue,
    /// Tools that this trigger may confirm.
    pub approve: Vec<Name>,
    pub template_version: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    Schedule {
        /// As written, when the schedule was given as a time of day.
        schedule_time: Option<String>,
        /// A checked expression; derived from `schedule_time` when that was given.
        cron: String,
        timezone: Option<Zone>,
        catch_up: CatchUp,
        overlap: Overlap,
    },
    Event {
        /// Absent only beside `watch`, where it means both file events.
        event: Option<String>,
        event_filter: Object,
        watch: Option<String>,
    },
}

impl Trigger {
    pub fn watch(&self) -> Option<&str> {
        if let Cause::Event { watch, .. } = &self.cause { watch.as_deref() } else { None }
    }

    pub fn is_for_events(&self) -> bool {
        matches!(self.cause, Cause::Event { .. })
    }
}

words! {
    /// Which missed slots still run.
    #[derive(Default)]
    pub enum CatchUp {
        #[default]
        Latest = "latest",
        All = "all",
        None = "none",
    }
}

words! {
    /// What a slot does while the trigger's previous run goes on.
    #[derive(Default)]
    pub enum Overlap {
        #[default]
        Skip = "skip",
        Queue = "queue",
        Allow = "allow",
    }
}
