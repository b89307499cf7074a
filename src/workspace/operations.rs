//! All that the runner can ask of the API's views and edits, which lie in a layer above it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Session;
use crate::domain::{Object, Operation, RemoteCaller, RunId};
use crate::error::Result;

/// `caller` is whoever started the tree through a server. Their token's limits hold.
pub trait Operations: Send + Sync {
    fn perform(
        &self,
        session: &Session,
        operation: Operation,
        input: &Object,
        caller: Option<&RemoteCaller>,
    ) -> Result<Performed>;

    /// Fails if the operation `write` would. Gives the difference that it would make.
    fn review(
        &self,
        session: &Session,
        input: &Object,
        caller: Option<&RemoteCaller>,
    ) -> Result<String>;
}

pub struct Performed {
    pub output: Value,
    /// The trees whose texts may be in the output.
    pub trees: BTreeSet<RunId>,
}
