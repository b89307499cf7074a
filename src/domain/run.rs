//! The record of a run.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{
    CallKey, Ending, FreshnessInfo, Name, Object, RemoteCaller, RunId, SkipReason, State, Status,
    words,
};
use crate::clock::{self, Timestamp};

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

/// Which of the items of a `for_each` a call is for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ForEachItem {
    /// The item's start, masked and on one line.
    pub name: String,
    /// The item's position from 1, among the items that the step's `if` let through.
    pub number: usize,
    pub total: usize,
}

/// The record of one call of a tool. Its JSON is the same from every command and route.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub run_id: RunId,
    pub tool_name: Name,
    pub display_name: String,
    /// The trigger that started the tree, if one did.
    #[serde(serialize_with = "serialize_trigger")]
    pub trigger_name: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<RemoteCaller>,
    #[serde(flatten)]
    pub state: State,
    /// The whole resolved input.
    pub scope: Object,
    pub output: Value,

    /// What to do about the error, or why it was skipped.
    pub hint: Option<String>,
    /// Why a tool with `sources` or `generates` was not up to date.
    pub rerun_reason: Option<String>,
    /// What the caller's up-to-date check needs of this run, if there is anything.
    #[serde(skip)]
    pub made: Option<FreshnessInfo>,
    pub exit_code: Option<i32>,
    #[serde(serialize_with = "time")]
    pub queued_at: Timestamp,
    #[serde(serialize_with = "optional_time")]
    pub started_at: Option<Timestamp>,

    pub duration_seconds: Option<f64>,
    pub scheduled_for: Option<Timestamp>,
    pub parent_run_id: Option<RunId>,
    /// The id of the root of this run's tree of calls.
    pub cid: RunId,
    /// Which of its parent's calls this is, such as `steps:fetch` or `fallback`.
    pub call: Option<CallKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<ForEachItem>,
    pub attempts: u32,
    pub session_id: Option<String>,
    pub card_id: Option<String>,
    pub container_slug: Option<String>,
    /// Where `runs_on` sent the command.
    pub ran_on: Option<String>,
    pub retry_of: Option<RunId>,
    /// This call did not run in this tree: its record is a copy of the call `retry_of`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    pub output_truncated: bool,
    /// What the run's log lacks, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_missing: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
    /// The cost of the run's own requests to models and those of all its calls. `None` when a price or a count was not
    /// known.
    pub cost: Option<f64>,
    /// The run's calls, which are loaded only for a whole tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Vec<Run>>,
}

impl Run {
    pub fn status(&self) -> Status {
        self.state.status()
    }

    pub fn error(&self) -> Option<&str> {
        self.state.ending().and_then(Ending::error)
    }

    pub fn skip_reason(&self) -> Option<SkipReason> {
        self.state.ending().and_then(Ending::skip_reason)
    }

    /// The run's calls that did not succeed, the likeliest cause of its own failure first. Of a step that was tried
    /// again, only the last try counts.
    pub fn failed_calls(&self) -> Vec<&Run> {
        let mut seen = std::collections::HashSet::new();
        let mut calls: Vec<&Run> = self.children.iter().flatten().rev().collect();
        calls.retain(|call| seen.insert(call.call.clone()) && !call.status().is_success());
        calls.reverse();
        // A run's error quotes the call that made it fail, which need not be the first that failed.
        let is_quoted = |call: &Run| match (self.error(), call.error()) {
            (Some(own), Some(its)) => own.contains(its),
            _ => false,
        };
        calls.sort_by_key(|call| (call.status() == Status::Cancelled, !is_quoted(call)));
        calls
    }

    pub fn is_root(&self) -> bool {
        self.parent_run_id.is_none()
    }

    pub fn trigger_label(&self) -> &str {
        trigger_label(self.trigger_name.as_ref())
    }

    pub fn how_to_retry(&self) -> String {
        format!("`tools runs retry {}` runs it again", self.cid.short())
    }

    /// The run's remote caller, or else its trigger.
    pub fn started_by(&self) -> String {
        match &self.caller {
            Some(caller) => caller.to_string(),
            None => self.trigger_label().to_owned(),
        }
    }

    /// This run and everything loaded below it, each parent before its children.
    pub fn tree(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.children.iter().flatten().flat_map(Self::tree))
            .collect()
    }
}

/// What a record shows as a run's trigger.
pub fn trigger_label(trigger: Option<&Name>) -> &str {
    trigger.map_or("manual", Name::as_str)
}

pub fn serialize_trigger<S: Serializer>(
    trigger: &Option<Name>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(trigger_label(trigger.as_ref()))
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
