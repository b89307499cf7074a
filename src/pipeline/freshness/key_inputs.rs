//! What a cache key is computed from.

use crate::domain::{Object, Tool, Variables};
use crate::pipeline::made::Made;
use crate::pipeline::request::Origin;
use crate::workspace::{Catalog, Workspace};

/// A call of a tool, once its `deps` and `context` have run.
pub struct Subject<'a> {
    pub workspace: &'a Workspace,
    pub origin: &'a Origin,
    pub catalog: &'a Catalog,
    pub tool: &'a Tool,
    pub input: &'a Object,
    pub variables: &'a Variables,
    pub context: &'a Object,
    pub made: &'a Made,
    pub is_sandboxed: bool,
}
