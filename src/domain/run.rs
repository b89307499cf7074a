use std::fmt::{self, Display};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Name, Object, RemoteCaller, words};
use crate::clock::{self, Timestamp};

/// Sixteen random hex digits, so that a short prefix is enough to name a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u64);

impl RunId {
    pub fn generate() -> Self {
        Self(getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)))
    }

    /// The prefix shown in tables and hints.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 32)
    }
}

impl Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl std::str::FromStr for RunId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl<'de> Deserialize<'de> for RunId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

impl Serialize for RunId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

words! {
    pub enum Status {
        Queued = "queued",
        AwaitingApproval = "awaiting_approval",
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        TimedOut = "timed_out",
        Denied = "denied",
        Cancelled = "cancelled",
        Skipped = "skipped",
        Interrupted = "interrupted",
    }
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::AwaitingApproval | Self::Running)
    }

    /// Ended or parked: no process is working on it.
    pub fn has_stopped(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Completed | Self::Skipped)
    }

    /// The statuses that fire `run.failed`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Interrupted)
    }
}

words! {
    pub enum Stream {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

/// Tokens spent on a run's own model calls, without its children's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// The record of one call of a tool. Its JSON is the same from every command and route.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub run_id: RunId,
    pub tool_name: Name,
    pub display_name: String,
    /// The trigger that started the tree, or `manual`.
    pub trigger_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<RemoteCaller>,
    pub status: Status,
    /// The whole resolved input.
    pub scope: Object,
    pub output: Value,
    pub error: Option<String>,
    /// What to do about the error, or why it was skipped.
    pub hint: Option<String>,
    pub exit_code: Option<i32>,
    #[serde(serialize_with = "time")]
    pub queued_at: Timestamp,
    #[serde(serialize_with = "optional_time")]
    pub started_at: Option<Timestamp>,
    #[serde(serialize_with = "optional_time")]
    pub completed_at: Option<Timestamp>,
    pub duration_seconds: Option<f64>,
    pub scheduled_for: Option<Timestamp>,
    pub parent_run_id: Option<RunId>,
    /// Shared by one tree of calls: the id of its root.
    pub cid: RunId,
    /// Which of its parent's calls this is, such as `steps:fetch` or `fallback`.
    pub call: Option<String>,
    pub attempts: u32,
    pub session_id: Option<String>,
    pub card_id: Option<String>,
    pub container_slug: Option<String>,
    pub retry_of: Option<RunId>,
    pub output_truncated: bool,
    /// What its log lacks, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_missing: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
    /// Of its own requests to models and those of all its calls. `None` when a price or a count was not known.
    pub cost: Option<f64>,
    /// Loaded only for a whole tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Vec<Run>>,
}

impl Run {
    pub const MANUAL: &str = "manual";
    /// The `call` of a tool that stood in for a model.
    pub const FALLBACK_CALL: &str = "fallback";
    /// How the `call` starts of a run that a model chose.
    pub const MODELS_CALL: &str = "turn:";
    /// The `hint` of a run that its `sources` or `up_to_date` skipped.
    pub const UP_TO_DATE: &str = "it is up to date";

    /// Its remote caller, or else its trigger.
    pub fn started_by(&self) -> String {
        self.caller
            .as_ref()
            .map_or_else(|| self.trigger_name.clone(), ToString::to_string)
    }

    /// This run and everything loaded below it, each parent before its children.
    pub fn tree(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.children.iter().flatten().flat_map(Self::tree))
            .collect()
    }
}

fn time<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&clock::format_timestamp(*time))
}

fn optional_time<S: Serializer>(
    time: &Option<Timestamp>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(clock::format_timestamp).serialize(serializer)
}
