//! What one call is to do, and what it gives back.

use std::sync::Arc;

use serde_json::Value;

use crate::domain::{Name, Object, Risk, Run, Status, Tool};
use crate::error::{Code, Error, Result};
use crate::sandbox;

/// A tool and its checked input.
pub struct Task {
    pub tool: Arc<Tool>,
    pub input: Object,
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// Written in the parent's file, so it may override the scope.
    Definition,
    /// Held to `can_call` and to the scope, and not covered by `--yes`.
    Model,
}

/// A call that has stopped, in whatever status.
pub struct Returned {
    /// Masked. A root's holds the whole output, and a call's only what history keeps.
    pub run: Run,
    pub output: Handed,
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
        Self { key, tool, arguments: Ok(arguments), author: Author::Definition }
    }
}

impl Returned {
    pub fn is_parked(&self) -> bool {
        self.run.status == Status::AwaitingApproval
    }

    /// For a call whose failure is its parent's.
    pub fn check_success(&self) -> Result<()> {
        let Run { status, error, hint, tool_name, .. } = &self.run;
        let code = match status {
            _ if status.is_success() => return Ok(()),
            Status::Denied => Code::Denied,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        let error = Error::new(code, error.clone().unwrap_or_else(|| status.to_string()));
        Err(error.maybe_hint(hint.clone()).within(tool_name))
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
        let is_written =
            author == Author::Definition && arguments.get(name).is_some_and(|given| !given.is_null());
        if !is_written && parameters.iter().any(|parameter| parameter.name == *name) {
            arguments.insert(name.clone(), value.clone());
        } else if author == Author::Model {
            arguments.shift_remove(name);
        }
    }
}
