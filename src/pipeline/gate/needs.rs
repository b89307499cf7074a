//! The secrets and programs that a tool needs, checked before anything of it runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};
use crate::model::Tool;
use crate::pipeline::tree::Tree;
use crate::process;

/// Gives the tool's own secrets. Those of its steps are checked too, so that a chain does not stop halfway.
pub fn check(tree: &Tree, tool: &Tool) -> Result<BTreeMap<String, String>> {
    if let Some(program) = tool.requires.iter().find(|program| process::find_program(program).is_none()) {
        return Err(Error::failed(format!("{} needs the program `{program}`", tool.name))
            .hint("install it, or add its folder to PATH"));
    }
    let (mut waiting, mut seen) = (vec![tool], BTreeSet::new());
    while let Some(caller) = waiting.pop() {
        for callee in caller
            .written_steps()
            .filter(|step| seen.insert(&step.tool))
            .filter_map(|step| tree.catalog.get(&step.tool))
        {
            secrets_of(tree, callee)?;
            waiting.push(callee);
        }
    }
    secrets_of(tree, tool)
}

fn secrets_of(tree: &Tree, tool: &Tool) -> Result<BTreeMap<String, String>> {
    tree.workspace().secrets(&tool.secrets, tool.name.as_str())
}
