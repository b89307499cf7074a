//! All that the runner can ask of the API's views and edits, which lie in a layer above it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Session;
use crate::domain::{Object, Operation, RunId};
use crate::error::Result;

/// What binds whoever started the tree through a server.
#[derive(Clone, Copy)]
pub struct CallersLimits<'a> {
    pub token_id: Option<&'a str>,
    pub servers_only: &'a [String],
}

pub trait Operations: Send + Sync {
    fn perform(
        &self,
        session: &Session,
        operation: Operation,
        input: &Object,
        caller: CallersLimits,
    ) -> Result<Performed>;

    /// Fails if the operation `write` would. Gives the difference that it would make.
    fn review(&self, session: &Session, input: &Object, caller: CallersLimits) -> Result<String>;
}

pub struct Performed {
    pub output: Value,
    /// The trees whose texts may be in the output.
    pub trees: BTreeSet<RunId>,
}
