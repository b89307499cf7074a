//! Plain checked data. Nothing here does I/O.

mod action;
pub mod argument;
pub mod builtin_events;
mod call_key;
mod caller;
mod command;
pub mod command_line;
mod conversation;
mod cost;
pub mod date;
mod definition;
pub mod digest;
mod event;
mod event_filter;
pub mod exclusion;
mod flow;
mod freshness;
pub mod glob;
mod inclusion;
mod inline_tool;
pub mod input;
pub mod interpolation;
pub mod json;
pub mod markdown;
mod name;
mod parameter;
mod period;
mod problem;
mod remote_tool;
mod retry;
mod risk;
mod run;
mod run_id;
mod runs_on;
mod schedule;
pub mod schema;
mod sealed;
mod settings;
mod size;
pub mod sql_text;
mod state;
mod step;
mod step_globs;
mod step_graph;
pub mod tags;
mod template;
mod tool;
pub mod trend;
mod trigger;
mod wire_name;
mod word;

pub use action::*;
pub use call_key::CallKey;
pub use caller::{CallerProtocol, RemoteCaller, ScopedToken, TokenScope};
pub use command::{CommandAction, OutputFormat, Program};
pub use conversation::{
    Arguments, CONVERSATION_FIELDS, Finish, Message, Reply, ToolCall, ToolResult,
};
pub use cost::{Budget, BudgetPeriod, CacheUse, Price, amount_in_words};
pub use definition::{Definition, Kind, SyncChange};
pub use event::{Causes, Event};
pub use flow::{Flow, Lock, Otherwise, Precondition};
pub use freshness::{FingerprintRef, FreshnessInfo};
pub use inclusion::{Include, Inclusion};
pub use json::plain_text;
pub use name::{Name, NameGlob};
pub use parameter::{Parameter, ValueKind, declared_parameters, takes_other_parameters};
pub use period::RunPeriod;
pub use problem::{Problem, Severity};
pub use remote_tool::RemoteTool;
pub use retry::Retry;
pub use risk::{Approval, Risk};
pub use run::{ForEachItem, Run, Stream, Usage, serialize_trigger, trigger_label};
pub use run_id::RunId;
pub use runs_on::{ContainerEngine, RunSite, RunsOn, check_site_name};
pub use schedule::{Schedule, cron_for_time_of_day, time_of_day};
pub use sealed::Sealed;
pub use settings::{Api, McpServer, Provider, SecretSource, Settings};
pub use size::Size;
pub use state::{Ending, SkipReason, State, Status};
pub use step::{Inline, OnFailure, Step, StepList, StepTarget};
pub use step_graph::StepGraph;
pub use template::{
    Compute, EnvEntries, EnvView, Expression, SharedEnv, Template, TemplateAllowance,
    TemplateValue, Variables, VarsView, url_encoded,
};
pub use tool::{ProductKind, SandboxRules, Tool, TrustLevel};
pub use trigger::{CatchUp, Cause, CheckIn, Crons, Overlap, Proof, Timing, Trigger, Webhook};
pub use wire_name::WIRE_NAME_LENGTH;
pub(crate) use word::{Word, words};

// `Span` and `suggest` are defined outside `domain`, because `limits` and `clock` need them too.
pub use crate::span::Span;
pub use crate::text::suggest;

/// A JSON object: a run's input, an event's payload.
pub type Object = serde_json::Map<String, serde_json::Value>;
