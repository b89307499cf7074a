//! The programs, settings and secrets that a tool needs, checked before anything of it runs.

use std::collections::BTreeSet;

use crate::domain::{Step, Tool};
use crate::error::Result;
use crate::workspace::{Catalog, Workspace};

/// Fails if `tool` lacks something. The steps that are sure to run are checked too, so that a chain does not stop
/// halfway. No secret is fetched.
pub fn check(workspace: &Workspace, catalog: &Catalog, tool: &Tool) -> Result<()> {
    let mut waiting = vec![tool];
    let mut seen = BTreeSet::new();
    while let Some(caller) = waiting.pop() {
        if let Some(need) = workspace.unmet_needs(caller).into_iter().next() {
            return Err(need.error);
        }
        let certain = caller
            .written_steps()
            .filter(|step| step.condition.is_none())
            .filter_map(Step::callee);
        for name in certain {
            if seen.insert(name)
                && let Some(callee) = catalog.get(name)
            {
                waiting.push(callee);
            }
        }
    }
    for name in &tool.optional_secrets {
        workspace.has_secret(Some(tool), name)?;
    }
    Ok(())
}
