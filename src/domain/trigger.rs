use serde::{Deserialize, Serialize};

use super::{Name, Object, Span, TemplateValue, words};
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
    /// How many stale days a schedule runs again after each slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redo_stale: Option<usize>,
    pub template_version: Option<String>,
    /// The longest that it may go without a success before it is overdue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect_success_every: Option<Span>,
    /// A filter for the events that it does not hear. This and the fields below are for events only.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub unless: Object,
    /// The shortest time between two of its runs about one thing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Span>,
    /// How long a run that fails is queued again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_for: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
}

/// An address that fires one trigger, for a sender who has its secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    /// The variable that holds it.
    pub secret: String,
    pub verify: Proof,
}

words! {
    /// How a sender shows that it has a webhook's secret.
    #[derive(Default)]
    pub enum Proof {
        #[default]
        Token = "token",
        GitHub = "github",
        Slack = "slack",
    }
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
        /// Absent only beside `watch`, where it means both file events, or beside `webhook`.
        event: Option<String>,
        event_filter: Object,
        watch: Option<String>,
    },
}

impl Trigger {
    pub fn watch(&self) -> Option<&str> {
        if let Cause::Event { watch, .. } = &self.cause {
            watch.as_deref()
        } else {
            None
        }
    }

    /// Its own, where it has one.
    pub fn zone(&self) -> Option<Zone> {
        if let Cause::Schedule { timezone, .. } = self.cause {
            timezone
        } else {
            None
        }
    }

    pub fn needs_scheduler(&self) -> bool {
        !self.is_for_events() || self.watch().is_some() || self.expect_success_every.is_some()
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
