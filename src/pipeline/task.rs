//! What one call is to do, and what it gives back.

use std::sync::Arc;

use serde_json::Value;

use crate::domain::{
    Action, CallKey, ForEachItem, Name, Object, Risk, Run, RunId, Status, Tool, Variables,
};
use crate::error::{Code, Error, Result};
use crate::sandbox;
use crate::store::{HistoryPosition, Store};

/// A tool and its checked input.
pub struct Task {
    pub tool: Arc<Tool>,
    pub input: Object,
    /// An inline step's templates see what its caller's see.
    pub variables: Option<Variables>,
}

impl Task {
    pub fn of(tool: &Arc<Tool>, input: Object) -> Self {
        Self {
            tool: Arc::clone(tool),
            input,
            variables: None,
        }
    }
}

/// Why a run's work gives no result.
pub enum Halt {
    /// The run can be executed again once any of these has cleared.
    Parked(Vec<Blocker>),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What a parked run waits for.
#[derive(Clone)]
pub struct Blocker {
    pub run_id: RunId,
    pub until: WaitUntil,
    /// The hint for the runs that this blocks.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitUntil {
    /// Until a person has decided on the run.
    Decided,
    /// Until the run has ended. It is parked itself, and is a shared dependency or holds a lock that is needed.
    Ended,
}

impl Blocker {
    pub fn decision(run_id: RunId, hint: String) -> Self {
        Self {
            run_id,
            until: WaitUntil::Decided,
            hint: Some(hint),
        }
    }

    pub fn end(run_id: RunId, hint: Option<String>) -> Self {
        Self {
            run_id,
            until: WaitUntil::Ended,
            hint,
        }
    }

    pub fn has_cleared(&self, store: &Store) -> Result<bool> {
        if store.status_of(self.run_id)?.is_none_or(Status::is_final) {
            return Ok(true);
        }
        if self.until == WaitUntil::Ended {
            return Ok(false);
        }
        let request = store.approvals_of(self.run_id)?.pop();
        Ok(request.is_some_and(|request| request.decision.is_some()))
    }

    /// The hint for a run with these blockers. That of a decision comes first, since a person can act on it.
    pub fn hint_for(blockers: &[Self]) -> Option<String> {
        let first = blockers.iter().min_by_key(|blocker| blocker.until)?;
        first.hint.clone()
    }
}

/// What a call inherits from those above it.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    pub depth: usize,
    /// A model chose this call, or one above it.
    pub is_chosen_by_model: bool,
    /// The lowest `confirm_from` of the agents whose models chose this call or one above it.
    pub confirm_from: Option<Risk>,
    pub sandbox: Option<sandbox::SandboxPlan>,
    /// This call's tool, or one above it, closes the journal.
    pub is_kept_from_journal: bool,
    /// Parameters that were scope keys above, and so stay scope keys below.
    pub scope_keys: Vec<String>,

    /// Set when the call runs beside others, whose lines must be told apart.
    pub label: Option<String>,
    pub echo: Echo,
    /// A template, a schema, a model or a program reads the call's output. Unlike the rest, this is not inherited.
    pub is_read: bool,
    /// Where history stood when a run above last began another attempt.
    pub reattempted: Option<HistoryPosition>,
    /// A retry was sent back to a step, and this call is at or after that step. So its `deps` are repeated too.
    pub is_redone: bool,
    pub critical_path: CriticalPath,
}

/// The time of the longest path from a call to the end of its tree, by recent runs. It is 0 where that is not known.
#[derive(Debug, Clone, Copy, Default)]
pub struct CriticalPath {
    /// The path from the call's start. Of the calls that wait for a slot, the one with the longest starts first.
    pub with_call: u32,
    /// The path of the calls that this call's end may make ready.
    pub after_call: u32,
}

impl Lineage {
    /// Notes that the model of `caller` chose this call.
    pub fn note_models_choice(&mut self, caller: &Tool) {
        self.is_chosen_by_model = true;
        if let Action::Agent(agent) = &caller.action
            && let Some(risk) = agent.confirm_from
        {
            self.confirm_from = Some(self.confirm_from.map_or(risk, |above| above.min(risk)));
        }
    }
}

/// How much of a called command's standard output is shown to whoever watches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Echo {
    Nothing,
    /// Only the start: the output is data for a later step, and may be large.
    Start,
    #[default]
    All,
}

/// How many retries ago a result was made. One that is older than what it depends on is not reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RetryAge(pub u32);

impl RetryAge {
    pub const NEW: Self = Self(0);
    pub const ANY: Self = Self(u32::MAX);
}

/// Which earlier result a retry may take in place of a call.
#[derive(Clone, Copy)]
pub struct Reuse {
    pub oldest: RetryAge,
    /// The call's failure is ignored, so that is a result too.
    pub keeps_failure: bool,
}

/// What a run asks of a child.
#[derive(Clone)]
pub struct Call {
    pub key: CallKey,
    pub item: Option<ForEachItem>,
    pub tool: Name,
    /// An error is recorded as the call's failure.
    pub arguments: Result<Object>,
    pub author: ChosenBy,
    /// A command that is written in the caller, with what its templates see.
    pub inline: Option<(Arc<Tool>, Variables)>,
    /// Marks the call's lines when it runs beside others.
    pub label: String,
    /// The definition lets other calls run beside this one, whether or not any does.
    pub has_peer: bool,
    pub echo: Echo,
    /// The call's output is data, and not only something to show.
    pub is_read: bool,
    pub reuse: Reuse,
    /// `None` to inherit the caller's.
    pub critical_path: Option<CriticalPath>,
}

/// Who chose a call and its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChosenBy {
    /// The call is written in the parent's file, so it may override the scope.
    Definition,
    /// A model chose the call. It is held to `can_call` and to the scope, and `--yes` does not cover it.
    Model,
}

/// A call that has ended.
#[derive(Clone)]
pub struct CallResult {
    /// The masked record. A root's holds the whole output, and a call's only what history keeps.
    pub run: Run,
    pub output: CallOutput,
    pub age: RetryAge,
    /// Whoever watches has seen all of the output.
    pub was_shown: bool,
}

/// A call's output for its caller, with nothing masked.
#[derive(Clone)]
pub enum CallOutput {
    Whole(Value),
    /// The output was too large to hold. The record has both ends.
    Cut(Error),
    /// The output was stored, and can no longer be read back.
    Lost(Error),
}

impl Call {
    /// A call that is written in its caller's definition.
    pub fn written(key: CallKey, tool: Name, arguments: Object) -> Self {
        Self {
            label: tool.to_string(),
            key,
            item: None,
            tool,
            arguments: Ok(arguments),
            author: ChosenBy::Definition,
            inline: None,
            echo: Echo::Nothing,
            is_read: true,
            has_peer: false,
            reuse: Reuse {
                oldest: RetryAge::ANY,
                keeps_failure: false,
            },
            critical_path: None,
        }
    }

    /// The call of an inline step. Its input is its `own` values, and then those of its caller that these do not
    /// replace.
    pub fn inline(
        key: CallKey,
        tool: &Arc<Tool>,
        callers: Object,
        mut own: Object,
        variables: &Variables,
    ) -> Self {
        let mut variables = variables.clone();
        for (name, value) in &own {
            variables.set(name, value);
        }
        for (name, value) in callers {
            own.entry(name).or_insert(value);
        }
        Self {
            inline: Some((Arc::clone(tool), variables)),
            ..Self::written(key, tool.name.clone(), own)
        }
    }
}

impl CallResult {
    pub fn failure(&self) -> Option<Error> {
        let code = match self.run.status() {
            Status::Denied => Code::Denied,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        Some(Error::new(code, self.run.error()?).maybe_hint(self.run.hint.clone()))
    }

    /// Fails if the call did, for a parent that fails with it.
    pub fn check_success(&self) -> Result<()> {
        match self.failure() {
            Some(error) => Err(error.within(&self.run.tool_name)),
            None => Ok(()),
        }
    }
}

impl CallOutput {
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Whole(value) => Ok(value),
            Self::Cut(why) | Self::Lost(why) => Err(why),
        }
    }
}

/// Fills the parameters of `tool` from its caller's scope. A definition may override those, and a model may not.
pub fn fill_scope(tool: &Tool, scope: &Object, author: ChosenBy, arguments: &mut Object) {
    let parameters = tool.parameters();
    for (name, value) in scope {
        let is_written = author == ChosenBy::Definition
            && arguments.get(name).is_some_and(|given| !given.is_null());
        if !is_written && parameters.iter().any(|parameter| parameter.name == *name) {
            arguments.insert(name.clone(), value.clone());
        } else if author == ChosenBy::Model {
            arguments.shift_remove(name);
        }
    }
}
