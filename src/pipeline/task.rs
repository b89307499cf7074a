//! What one call is to do, and what it gives back.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::domain::{Name, Object, Risk, Run, RunId, Status, Tool, Variables};
use crate::error::{Code, Error, Result};
use crate::sandbox;

/// A tool and its checked input.
pub struct Task {
    pub tool: Arc<Tool>,
    pub input: Object,
    /// An inline step's templates see what its caller's see.
    pub variables: Option<Variables>,
}

/// What a call inherits from those above it.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    pub depth: usize,
    /// A model chose this call, or one above it.
    pub is_models_choice: bool,
    /// The lowest `confirm_from` of the agents whose models chose it.
    pub confirm_from: Option<Risk>,
    pub sandbox: Option<sandbox::Plan>,
    /// Parameters that were scope keys above, and so stay scope keys below.
    pub scope_keys: Vec<String>,
    /// The runs above that hold a lock.
    pub lock_holders: Vec<RunId>,
    /// Set when it runs beside others, whose lines must be told apart.
    pub label: Option<String>,
    pub echo: Echo,
    /// When a run above last began another attempt.
    pub reattempted: Option<Instant>,
}

/// How much of a called command's standard output is shown to whoever watches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Echo {
    Nothing,
    /// It is data for a later step, and may be large.
    Start,
    #[default]
    All,
}

/// How many retries ago a result was made. One that is older than what it depends on is not reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(pub u32);

impl Age {
    pub const NEW: Self = Self(0);
    pub const ANY: Self = Self(u32::MAX);
}

/// What a run asks of a child.
#[derive(Clone)]
pub struct Call {
    /// Its position: unique within one attempt of the parent, and the same when that attempt is resumed.
    pub key: String,
    pub tool: Name,
    /// An error is recorded as the call's failure.
    pub arguments: Result<Object>,
    pub author: Author,
    /// A command that is written in the caller, with what its templates see.
    pub inline: Option<(Arc<Tool>, Variables)>,
    /// Says whose its lines are.
    pub label: String,
    pub echo: Echo,
    /// The oldest result that a retry may take in its place.
    pub oldest: Age,
    /// Its failure is ignored, so a retry takes that too.
    pub may_fail: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// Written in the parent's file, so it may override the scope.
    Definition,
    /// Held to `can_call` and to the scope, and not covered by `--yes`.
    Model,
}

/// A call that has stopped, in whatever status.
#[derive(Clone)]
pub struct Returned {
    /// Masked. A root's holds the whole output, and a call's only what history keeps.
    pub run: Run,
    pub output: Handed,
    pub age: Age,
    /// Whoever watches has seen all of the output.
    pub was_shown: bool,
}

/// A call's output for its caller, with nothing masked.
#[derive(Clone)]
pub enum Handed {
    Whole(Value),
    /// It was too large to hold. The record has both ends.
    Cut(Error),
    /// It was stored, and can no longer be read back.
    Lost(Error),
}

impl Call {
    pub fn written(key: String, tool: Name, arguments: Object) -> Self {
        Self {
            label: tool.to_string(),
            key,
            tool,
            arguments: Ok(arguments),
            author: Author::Definition,
            inline: None,
            echo: Echo::Nothing,
            oldest: Age::ANY,
            may_fail: false,
        }
    }

    /// It gets its `own` values, and then its caller's input.
    pub fn inline(
        key: String,
        tool: &Arc<Tool>,
        callers: Object,
        mut own: Object,
        variables: &Variables,
    ) -> Self {
        let mut variables = variables.clone();
        own.iter()
            .for_each(|(name, value)| variables.set(name, value));
        callers
            .into_iter()
            .for_each(|(name, value)| _ = own.entry(name).or_insert(value));
        Self {
            inline: Some((Arc::clone(tool), variables)),
            ..Self::written(key, tool.name.clone(), own)
        }
    }
}

impl Returned {
    pub fn is_parked(&self) -> bool {
        self.run.status == Status::AwaitingApproval
    }

    pub fn failure(&self) -> Option<Error> {
        let Run {
            status,
            error,
            hint,
            ..
        } = &self.run;
        let code = match status {
            _ if status.is_success() => return None,
            Status::Denied => Code::Denied,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        Some(
            Error::new(code, error.clone().unwrap_or_else(|| status.to_string()))
                .maybe_hint(hint.clone()),
        )
    }

    /// For a call whose failure is its parent's.
    pub fn check_success(&self) -> Result<()> {
        self.failure()
            .map_or(Ok(()), |error| Err(error.within(&self.run.tool_name)))
    }
}

impl Handed {
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Whole(value) => Ok(value),
            Self::Cut(why) | Self::Lost(why) => Err(why),
        }
    }
}

pub fn fill_scope(tool: &Tool, scope: &Object, author: Author, arguments: &mut Object) {
    let parameters = tool.parameters();
    for (name, value) in scope {
        let is_written = author == Author::Definition
            && arguments.get(name).is_some_and(|given| !given.is_null());
        if !is_written && parameters.iter().any(|parameter| parameter.name == *name) {
            arguments.insert(name.clone(), value.clone());
        } else if author == Author::Model {
            arguments.shift_remove(name);
        }
    }
}
