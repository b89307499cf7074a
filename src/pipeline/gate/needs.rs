//! The programs, settings and secrets that a tool needs, checked before anything of it runs.

use std::collections::BTreeSet;

use crate::domain::{Step, Tool};
use crate::error::Result;
use crate::workspace::{Catalog, Workspace};

/// The needs of the steps that are sure to run are checked too, so that a chain does not stop halfway. It fetches no secret.
pub fn check(workspace: &Workspace, catalog: &Catalog, tool: &Tool) -> Result<()> {
    let (mut waiting, mut seen) = (vec![tool], BTreeSet::new());
    while let Some(caller) = waiting.pop() {
        if let Some(need) = workspace.unmet_needs(caller).into_iter().next() {
            return Err(need.error);
        }
        let certain = caller
            .written_steps()
            .filter(|step| step.condition.is_none())
            .filter_map(Step::callee);
        waiting.extend(
            certain
                .filter(|name| seen.insert(*name))
                .filter_map(|name| Some(&**catalog.get(name)?)),
        );
    }
    for name in &tool.optional_secrets {
        workspace.has_secret(Some(tool), name)?;
    }
    Ok(())
}
