//! What a cache key is computed from.

use crate::domain::{Object, Tool, Variables};
use crate::pipeline::artifacts::Artifacts;
use crate::pipeline::request::Origin;
use crate::workspace::{Catalog, Workspace};

/// A call of a tool, once its `deps` and `context` have run.
pub struct KeyInputs<'a> {
    pub workspace: &'a Workspace,
    pub origin: &'a Origin,
    pub catalog: &'a Catalog,
    pub tool: &'a Tool,
    pub input: &'a Object,
    pub variables: &'a Variables,
    pub context: &'a Object,
    pub made: &'a Artifacts,
    pub is_sandboxed: bool,
}
