//! A trigger's definition.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Inclusion, Name, Object, Schedule, Span, TemplateValue, suggest, words};
use crate::clock::Zone;
use crate::error::{Error, Result};

/// When to run a tool, and with what. It serializes as its YAML fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub name: Name,
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub enabled: bool,
    #[serde(flatten)]
    pub cause: Cause,
    /// The tool to run. A check-in has its own name here, and its runs are recorded under that name.
    pub invokes: Name,
    /// A map of the tool's parameters. Its templates see `event`.
    pub scope: TemplateValue,
    /// Tools that this trigger may confirm.
    pub approve: Vec<Name>,
    /// How many stale days a schedule runs again after each slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redo_stale: Option<usize>,
    pub template_version: Option<String>,
    /// Set for a trigger of an included folder, whose `vars` its `scope` sees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inclusion: Option<Inclusion>,
    /// The longest that the trigger may go without a success before it is overdue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect_success_every: Option<Span>,
    /// How long after each slot the trigger may be without a success before it is overdue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect_success_within: Option<Span>,
    /// A filter for the events that the trigger ignores. This and the fields below are for events only.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub unless: Object,
    /// The shortest time between two of the trigger's runs about the same subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Span>,
    /// How long a run that fails is queued again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_for: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// Set for a trigger that starts nothing, and watches a job that reports to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_in: Option<CheckIn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CheckIn {
    /// The variable whose value is part of the address for pings.
    Secret(String),
    /// `check_in: true`, which only `tools exec` reports to. The value is never false.
    Local(bool),
}

/// An address that fires one trigger, for a sender who has its secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    /// The variable that holds the secret.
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
        Stripe = "stripe",
        Standard = "standard",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    Schedule(Timing),
    Event {
        /// The event's name. It may be left out only beside `webhook`, or beside `watch` to mean both file events.
        event: Option<String>,
        event_filter: Object,
        watch: Option<String>,
    },
    /// A check-in that has no schedule.
    CheckIn,
}

/// The fields of a trigger that has a schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// The time as written, when the schedule was given as a time of day.
    pub schedule_time: Option<String>,
    /// Derived from `schedule_time` when that was given. Absent only beside `every`.
    pub cron: Option<Crons>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every: Option<Span>,
    pub timezone: Option<Zone>,
    /// The default depends on whether the trigger is dated.
    pub catch_up: Option<CatchUp>,
    pub overlap: Overlap,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jitter: Option<Span>,
}

/// The checked cron expressions of a trigger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Crons {
    One(String),
    Several(Vec<String>),
}

impl Timing {
    pub fn schedule(&self) -> Result<Schedule> {
        match self.every {
            Some(interval) => Schedule::every(interval),
            None => Schedule::of_all(self.crons()),
        }
    }

    pub fn crons(&self) -> &[String] {
        match &self.cron {
            Some(Crons::One(cron)) => std::slice::from_ref(cron),
            Some(Crons::Several(crons)) => crons,
            None => &[],
        }
    }
}

impl Trigger {
    pub fn timing(&self) -> Option<&Timing> {
        match &self.cause {
            Cause::Schedule(timing) => Some(timing),
            Cause::Event { .. } | Cause::CheckIn => None,
        }
    }

    pub fn watch(&self) -> Option<&str> {
        if let Cause::Event { watch, .. } = &self.cause {
            watch.as_deref()
        } else {
            None
        }
    }

    /// The trigger's own time zone, if it has one.
    pub fn zone(&self) -> Option<Zone> {
        self.timing()?.timezone
    }

    pub fn needs_scheduler(&self) -> bool {
        self.timing().is_some() || self.watch().is_some() || self.expect_success_every.is_some()
    }

    pub fn is_check_in(&self) -> bool {
        self.check_in.is_some()
    }

    /// The variable that holds the secret of its webhook or its pings.
    pub fn secret(&self) -> Option<&str> {
        match (&self.webhook, &self.check_in) {
            (Some(Webhook { secret, .. }), _) | (_, Some(CheckIn::Secret(secret))) => Some(secret),
            _ => None,
        }
    }

    pub fn is_for_events(&self) -> bool {
        matches!(self.cause, Cause::Event { .. })
    }
}

/// Which missed slots still run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum CatchUp {
    Latest,
    All,
    None,
    /// Each slot that is late by no more than this.
    Within(Span),
}

impl CatchUp {
    pub const WORDS: [&str; 3] = ["latest", "all", "none"];

    /// Whether the policy says that some slots do not matter, and not only how far back a scheduler goes by itself.
    pub fn waives_slots(self) -> bool {
        matches!(self, Self::Latest | Self::None)
    }
}

impl FromStr for CatchUp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "latest" => Ok(Self::Latest),
            "all" => Ok(Self::All),
            "none" => Ok(Self::None),
            // A bare number would be seconds, where the writer surely counts slots or days.
            length if length.contains(char::is_alphabetic) && length.parse::<Span>().is_ok() => {
                Ok(Self::Within(length.parse()?))
            }
            _ => {
                let message =
                    format!("`{text}` is not one of latest, all, none, or a time such as 12h");
                Err(Error::usage(message).maybe_hint(suggest::did_you_mean(text, Self::WORDS)))
            }
        }
    }
}

impl Display for CatchUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.pad("latest"),
            Self::All => f.pad("all"),
            Self::None => f.pad("none"),
            Self::Within(window) => window.fmt(f),
        }
    }
}

impl TryFrom<String> for CatchUp {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<CatchUp> for String {
    fn from(catch_up: CatchUp) -> Self {
        catch_up.to_string()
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
