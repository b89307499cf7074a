//! Plain checked data. Nothing here does I/O.

pub mod argument;
pub mod builtin_events;
mod call_key;
mod caller;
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
pub mod glob;
mod handover;
mod heap;
mod inclusion;
pub mod input;
pub mod interpolation;
pub mod json;
pub mod markdown;
mod name;
mod parameter;
mod period;
mod problem;
mod remote_tool;
mod risk;
mod run;
mod runs_on;
mod schedule;
pub mod schema;
mod sealed;
mod settings;
mod size;
mod span;
pub mod sql_text;
mod state;
mod step;
mod step_globs;
pub mod suggest;
pub mod tags;
mod template;
pub mod test;
mod tool;
pub mod trend;
mod trigger;
mod url_template;
mod wire_name;
mod word;

pub use call_key::CallKey;
pub use caller::{Protocol, RemoteCaller, ScopedToken, TokenScope};
pub use conversation::{
    Arguments, CONVERSATION_FIELDS, Finish, Message, Reply, ToolCall, ToolResult,
};
pub use cost::{Budget, CacheUse, Period, Price, amount_in_words};
pub use definition::{Change, Definition, Kind};
pub use event::{Causes, Event};
pub use flow::{Flow, Lock, Otherwise, Precondition};
pub use handover::{Handover, Receipt};
pub use inclusion::{Include, Inclusion};
pub use name::{Name, NameGlob};
pub use parameter::{
    Parameter, ValueKind, declared_parameters, plain_text, takes_other_parameters,
};
pub use period::RunPeriod;
pub use problem::{Problem, Severity};
pub use remote_tool::RemoteTool;
pub use risk::{Approval, Risk};
pub use run::{ForEachItem, Run, RunId, Stream, Usage, serialize_trigger, trigger_label};
pub use runs_on::{ContainerEngine, RunsOn, Site, check_site_name};
pub use schedule::{Schedule, cron_for_time_of_day, time_of_day};
pub use sealed::Sealed;
pub use settings::{Api, McpServer, Provider, SecretSource, Settings};
pub use size::Size;
pub use span::Span;
pub use state::{Ending, SkipReason, State, Status};
pub use step::{Inline, OnFailure, Step, StepGraph, StepList, Target};
pub use template::{
    Allowance, Compute, EnvEntries, EnvView, Expression, SharedEnv, Template, TemplateValue,
    Variables, VarsView,
};
pub use tool::*;
pub use trigger::{CatchUp, Cause, CheckIn, Crons, Overlap, Proof, Timing, Trigger, Webhook};
pub use url_template::url_encoded;
pub use wire_name::WIRE_NAME_LENGTH;
pub(crate) use word::{Word, words};

/// A JSON object: a run's input, an event's payload.
pub type Object = serde_json::Map<String, serde_json::Value>;
