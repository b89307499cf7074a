//! A request to run a tool, and where it came from.

use std::path::Path;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, Timestamp, Zone};
use crate::domain::{Causes, Name, Object, RemoteCaller, Run, RunId, Tool, Trigger};
use crate::error::Result;
use crate::workspace::{CallersLimits, WhenBroken, Workspace};
use crate::{events, limits, llm};

#[derive(Debug, Clone)]
pub struct Request {
    pub tool: Name,
    pub input: Object,
    /// The input was typed in YAML or on a command line, so `5` may mean the text "5" and the reverse.
    pub is_typed: bool,
    pub origin: Origin,
    /// The id is made beforehand, so that a claim can name the run before it exists.
    pub run_id: RunId,
    pub retry_of: Option<RunId>,
}

/// Where a tree of calls came from. It is stored with the root, so that a resumed run sees the same.
///
/// Defaults are left out: a row that is long while it runs gets a page to itself, and keeps that when it shrinks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    #[serde(flatten)]
    pub trigger: Option<TriggerOrigin>,
    #[serde(flatten)]
    pub time: RequestTime,
    #[serde(flatten)]
    pub caller: Caller,
    #[serde(flatten)]
    pub options: Options,
    #[serde(flatten)]
    pub causes: Causes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Grants,
    #[serde(default, skip_serializing_if = "OnBehalfOf::is_none")]
    pub stands_in: OnBehalfOf,
    /// The record cannot be run again: its input could not be worked out or kept, or it is being removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_input_lost: bool,
    /// The tree's commands read piped or redirected standard input, which the record does not keep.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_read_stdin: bool,
    /// The root does only the `finally` of this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleans_up_after: Option<RunId>,
    /// The root is a command of `tools exec` or a job that sends pings, so a tool of the same name is something else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_tool: bool,
    /// The name that the sender of a ping gives to this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rid: Option<String>,
}

/// The trigger that started a tree, with what only a trigger's run has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TriggerOrigin {
    #[serde(rename = "trigger")]
    pub name: Name,
    #[serde(rename = "scheduled_for", skip_serializing_if = "Option::is_none")]
    pub slot: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persistence: Option<RetryWindow>,
    /// While no model is chosen, a tool that needs one is skipped instead of failing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model_is_optional: bool,
}

/// The time as a tree sees it, however long it waits.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RequestTime {
    /// The day that relative dates count from.
    pub today: NaiveDate,
    /// When the root was asked for. Templates see it as `now`, so a parked call stays as it was shown.
    pub now: Timestamp,
    pub zone: Zone,
}

/// Who asked for a tree, and from where.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    #[serde(rename = "caller", default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteCaller>,
    /// The `--only` of the server that the caller came through, where that limits what the caller may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers_only: Vec<String>,
    #[serde(rename = "caller_dir", skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
}

impl Caller {
    pub fn limits(&self) -> CallersLimits<'_> {
        CallersLimits {
            token_id: self
                .remote
                .as_ref()
                .and_then(|remote| remote.token_id.as_deref()),
            servers_only: &self.servers_only,
        }
    }
}

/// What the caller chose for the whole tree.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "is_default")]
    pub when_broken: WhenBroken,
    /// The values of `--var`. They replace the settings' `vars` of the same names.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub vars: Object,
    /// `provider/id`, in place of every model that the tree would use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// Agents start without their earlier conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub fresh: bool,
    /// Nothing counts as up to date.
    #[serde(skip_serializing_if = "is_default")]
    pub force: bool,
    /// How many of the tree's calls may go at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<u32>,
    /// The root's step that a retry repeats although it succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_from: Option<String>,
}

/// One turn of a conversation with the root, which is an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The run of the turn before.
    pub after: Option<RunId>,
    /// What the person typed, masked. It takes the place of the agent's own prompt.
    pub message: Option<String>,
}

/// The triggers whose work a retry or a backfill does. Its success counts as theirs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OnBehalfOf {
    pub triggers: Vec<Name>,
    pub slot: Option<Timestamp>,
}

impl OnBehalfOf {
    fn is_none(&self) -> bool {
        self.triggers.is_empty()
    }
}

/// How far a handler has got in its trigger's `retry_for`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RetryWindow {
    pub until: Timestamp,
    /// How many runs came before this one.
    pub tries: u32,
}

impl RetryWindow {
    /// When to try again. The wait doubles each time. `None` once the window has closed.
    pub fn next_try(self, now: Timestamp) -> Option<Timestamp> {
        let wait = limits::FIRST_RETRY_WAIT.delta() * (1 << self.tries.min(16));
        if now >= self.until {
            return None;
        }
        let due = now + wait.min(limits::LONGEST_RETRY_WAIT.delta());
        Some(due.min(self.until))
    }
}

/// Confirmations given beforehand. None of them reaches `admin`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    /// `--yes`: confirms the named tool and the calls that its author wrote.
    pub yes: bool,
    /// `--allow`: confirms these tools, whoever chose to call them.
    pub allow: Vec<Name>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Request {
    pub fn new(tool: Name, input: Object, origin: Origin) -> Self {
        Self {
            tool,
            input,
            is_typed: false,
            origin,
            run_id: RunId::generate(),
            retry_of: None,
        }
    }

    /// Drops the input, for a run that fails before its input could be worked out.
    pub fn without_input(mut self) -> Self {
        self.input = Object::new();
        self.origin.is_input_lost = true;
        self
    }
}

impl Origin {
    /// The same request, made again now.
    pub fn renewed(mut self, clock: Clock) -> Self {
        self.time.today = clock.today(self.time.zone);
        self.time.now = clock.now();
        self
    }

    /// The same request, for a run that starts at `time`. Its relative dates count from then.
    pub fn deferred_to(mut self, time: Timestamp) -> Self {
        self.time.today = time.with_timezone(&self.time.zone).date_naive();
        self.time.now = time;
        self
    }

    /// A run asked for now, by no trigger and with no grants.
    pub fn manual(workspace: &Workspace) -> Self {
        let folder = workspace.surroundings.folder();
        Self {
            trigger: None,
            time: RequestTime {
                today: workspace.today(),
                now: workspace.now(),
                zone: workspace.zone,
            },
            caller: Caller {
                remote: None,
                servers_only: Vec::new(),
                dir: folder.and_then(Path::to_str).map(String::from),
            },
            options: Options::default(),
            causes: events::inherited_causes(&workspace.surroundings),
            grants: Grants::default(),
            stands_in: OnBehalfOf::default(),
            is_input_lost: false,
            has_read_stdin: false,
            cleans_up_after: None,
            has_no_tool: false,
            rid: None,
        }
    }

    /// The origin of a job that no file defines. Its run counts as one of the trigger `check_in`.
    pub fn without_tool(workspace: &Workspace, check_in: Option<&Trigger>) -> Self {
        let fired = check_in.map(|trigger| TriggerOrigin {
            name: trigger.name.clone(),
            slot: None,
            persistence: None,
            model_is_optional: false,
        });
        Self {
            trigger: fired,
            caller: Caller {
                remote: None,
                servers_only: Vec::new(),
                dir: None,
            },
            has_no_tool: true,
            ..Self::manual(workspace)
        }
    }

    /// The origin of the run that does the `finally` of `ended`. That run belongs to no trigger, and counts for none.
    pub fn for_cleanup_after(&self, ended: &Run) -> Self {
        let mut origin = self.clone();
        origin.trigger = None;
        origin.stands_in = OnBehalfOf::default();
        origin.options.retry_from = None;
        origin.options.turn = None;
        origin.cleans_up_after = Some(ended.run_id);
        origin
    }

    pub fn trigger_name(&self) -> Option<&Name> {
        self.trigger.as_ref().map(|trigger| &trigger.name)
    }

    pub fn slot(&self) -> Option<Timestamp> {
        self.trigger.as_ref()?.slot
    }

    /// The model that `run --model` named, else the one that the tool asks for.
    pub fn model_for(&self, workspace: &Workspace, tool: &Tool) -> Result<llm::Model> {
        match &self.options.model {
            Some(name) => llm::resolve(&workspace.settings, name),
            None => llm::choose(&workspace.settings, tool.wanted_model()),
        }
    }

    pub fn lacks_model(&self, workspace: &Workspace) -> bool {
        self.options.model.is_none() && workspace.settings.model.is_none()
    }
}
