//! The programs, settings and secrets that a tool needs, checked before anything of it runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::{Step, Tool};
use crate::error::Result;
use crate::workspace::{Catalog, Workspace};

/// Gives the tool's own secrets, where an optional one that is not set is empty. The needs of the steps that
/// are sure to run are checked too, so that a chain does not stop halfway.
pub fn check(
    workspace: &Workspace,
    catalog: &Catalog,
    tool: &Tool,
) -> Result<BTreeMap<String, String>> {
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
    let mut secrets = workspace.secrets(&tool.secrets, tool.name.as_str())?;
    for name in &tool.optional_secrets {
        secrets.insert(name.clone(), workspace.variable(name)?.unwrap_or_default());
    }
    Ok(secrets)
}
