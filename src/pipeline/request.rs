use std::path::Path;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, Timestamp, Zone};
use crate::domain::{Causes, Name, Object, RemoteCaller, RunId, Tool};
use crate::workspace::{WhenBroken, Workspace};
use crate::{events, limits, llm};

/// Tells a `tools` that a command starts which runs above it hold locks.
pub const LOCK_HOLDERS_VARIABLE: &str = "TOOLS_LOCK_HOLDERS";

#[derive(Debug, Clone)]
pub struct Request {
    pub tool: Name,
    pub input: Object,
    /// The input was typed in YAML or on a command line, so `5` may mean the text "5" and the reverse.
    pub is_typed: bool,
    pub origin: Origin,
    /// Made beforehand, so that a claim can name the run before it exists.
    pub run_id: RunId,
    pub retry_of: Option<RunId>,
}

/// Where a tree of calls came from. It is stored with the root, so that a resumed run sees the same.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub trigger: Option<Name>,
    pub scheduled_for: Option<Timestamp>,
    /// The day that relative dates count from.
    pub today: NaiveDate,
    /// When the root was asked for. Templates see it as `now`, so a parked call stays as it was shown.
    #[serde(default = "system_time")]
    pub now: Timestamp,
    pub zone: Zone,
    pub grants: Grants,
    #[serde(flatten)]
    pub causes: Causes,
    /// Agents start without their earlier conversation.
    pub fresh: bool,
    pub caller_dir: Option<String>,
    pub when_broken: WhenBroken,
    /// While no model is chosen, a tool that needs one is skipped instead of failing.
    #[serde(default)]
    pub model_is_optional: bool,
    /// `provider/id`, in place of every model that the tree would use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    pub input_loss: Option<InputLoss>,
    /// They replace the settings' `vars` of these names.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub vars: Object,
    #[serde(default, skip_serializing_if = "StandIn::is_none")]
    pub stands_in: StandIn,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persistence: Option<Persistence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<RemoteCaller>,
    /// How many of the tree's calls may go at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<u32>,
    /// Nothing counts as up to date.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// The root's step that a retry repeats although it succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_from: Option<String>,
    /// The runs with a lock whose command started this tree, and waits for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lock_holders: Vec<RunId>,
    /// The root does only the `finally` of this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleans_up_after: Option<RunId>,
}

fn system_time() -> Timestamp {
    Clock::SYSTEM.now()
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
pub struct StandIn {
    pub triggers: Vec<Name>,
    pub slot: Option<Timestamp>,
}

impl StandIn {
    fn is_none(&self) -> bool {
        self.triggers.is_empty()
    }
}

/// Where a handler stands in its trigger's `retry_for`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Persistence {
    pub until: Timestamp,
    /// The runs before this one.
    pub tries: u32,
}

impl Persistence {
    pub fn next_try(self, now: Timestamp) -> Option<Timestamp> {
        let wait = limits::FIRST_RETRY_WAIT.delta() * (1 << self.tries.min(16));
        (now < self.until).then(|| {
            self.until
                .min(now + wait.min(limits::LONGEST_RETRY_WAIT.delta()))
        })
    }
}

/// Why a record does not hold the input that was meant, and so cannot be run again.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputLoss {
    /// It could not be worked out, or was too large to keep.
    Absent,
}

/// Confirmations given beforehand. None of them reaches `admin`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grants {
    /// For the named tool and the calls that its author wrote.
    pub yes: bool,
    /// For these tools, whoever chose to call them.
    pub allow: Vec<Name>,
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

    /// For a run that fails before its input could be worked out.
    pub fn without_input(self) -> Self {
        Self {
            input: Object::new(),
            origin: Origin {
                input_loss: Some(InputLoss::Absent),
                ..self.origin
            },
            ..self
        }
    }
}

impl Origin {
    /// The same request, made again now.
    pub fn renewed(self, clock: Clock) -> Self {
        Self {
            today: clock.today(self.zone),
            now: clock.now(),
            ..self
        }
    }

    /// A run asked for now, by no trigger and with no grants.
    pub fn manual(workspace: &Workspace) -> Self {
        Self {
            trigger: None,
            scheduled_for: None,
            today: workspace.today(),
            now: workspace.now(),
            zone: workspace.zone,
            grants: Grants::default(),
            causes: events::inherited_causes(&workspace.surroundings),
            fresh: false,
            caller_dir: workspace
                .surroundings
                .folder()
                .and_then(Path::to_str)
                .map(String::from),
            when_broken: WhenBroken::Refuse,
            model_is_optional: false,
            model: None,
            turn: None,
            input_loss: None,
            vars: Object::new(),
            stands_in: StandIn::default(),
            persistence: None,
            caller: None,
            jobs: None,
            force: false,
            retry_from: None,
            lock_holders: workspace
                .surroundings
                .variable(LOCK_HOLDERS_VARIABLE)
                .and_then(|list| serde_json::from_str(list).ok())
                .unwrap_or_default(),
            cleans_up_after: None,
        }
    }

    /// The model that `run --model` named, else the one that the tool asks for.
    pub fn model_for(
        &self,
        workspace: &Workspace,
        tool: &Tool,
    ) -> crate::error::Result<llm::Model> {
        match &self.model {
            Some(name) => llm::resolve(&workspace.settings, name),
            None => llm::choose(&workspace.settings, tool.wanted_model()),
        }
    }

    pub fn lacks_model(&self, workspace: &Workspace) -> bool {
        self.model.is_none() && workspace.settings.model.is_none()
    }
}
