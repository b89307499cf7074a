//! The arguments and the result of a call through `Operations`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::domain::RunId;

/// The restrictions on whoever started the tree of runs through a server.
#[derive(Clone, Copy)]
pub struct CallersLimits<'a> {
    pub token_id: Option<&'a str>,
    pub servers_only: &'a [String],
}

pub struct OperationResult {
    pub output: Value,
    /// The trees whose texts may be in the output.
    pub trees: BTreeSet<RunId>,
}
