//! How the definitions of two runs differ.

use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::domain::{Name, Object, Run, SyncChange, Tool, digest};
use crate::error::Result;
use crate::mask::Mask;
use crate::store::Store;
use crate::yaml;

#[derive(Serialize)]
pub struct DefinitionChange {
    pub tool_name: Name,
    pub change: SyncChange,
    /// The fields that differ, if both runs had the definition.
    pub fields: Vec<String>,
    /// A unified diff of those fields as YAML.
    pub diff: String,
}

/// The run's own definition and all that it can call. An inline step has none of its own, and gets all those of its
/// tree.
pub fn reached_by(store: &Store, run: &Run) -> Result<Vec<Tool>> {
    let mut others = store.definitions_of(run.run_id)?;
    let mut reached = Vec::new();
    let mut names = vec![run.tool_name.clone()];
    while let Some(name) = names.pop() {
        if let Some(index) = others.iter().position(|tool| tool.name == name) {
            let tool = others.swap_remove(index);
            names.extend(tool.callees().into_iter().cloned());
            reached.push(tool);
        }
    }
    Ok(if reached.is_empty() { others } else { reached })
}

pub fn changes(mask: &Mask, before: &[Tool], after: &[Tool]) -> Vec<DefinitionChange> {
    let whole = |tool: &Tool, change| DefinitionChange {
        tool_name: tool.name.clone(),
        change,
        fields: Vec::new(),
        diff: String::new(),
    };
    let mut changes = Vec::new();
    for new in after {
        match before.iter().find(|old| old.name == new.name) {
            Some(old) if old == new => {}
            Some(old) => changes.extend(edit_of(mask, old, new)),
            None => changes.push(whole(new, SyncChange::Added)),
        }
    }
    for old in before {
        if after.iter().all(|new| new.name != old.name) {
            changes.push(whole(old, SyncChange::Removed));
        }
    }
    changes
}

fn edit_of(mask: &Mask, before: &Tool, after: &Tool) -> Option<DefinitionChange> {
    let mut old = fields_of(before);
    let mut new = fields_of(after);
    let mut fields = Vec::new();
    for name in new.keys().chain(old.keys()) {
        if old.get(name) != new.get(name) && !fields.contains(name) {
            fields.push(name.clone());
        }
    }
    if fields.is_empty() {
        return None;
    }

    old.retain(|name, _| fields.contains(name));
    new.retain(|name, _| fields.contains(name));
    let old = as_yaml(mask, &old);
    let new = as_yaml(mask, &new);
    let lines = TextDiff::from_lines(&old, &new);
    Some(DefinitionChange {
        tool_name: after.name.clone(),
        change: SyncChange::Changed,
        fields,
        diff: lines.unified_diff().context_radius(2).to_string(),
    })
}

fn fields_of(tool: &Tool) -> Object {
    match digest::set_fields(&json!(tool)) {
        Value::Object(mut fields) => {
            // Two definitions that differ only in this are stored as one.
            fields.shift_remove("declares_risk");
            fields
        }
        _ => Object::new(),
    }
}

fn as_yaml(mask: &Mask, fields: &Object) -> String {
    if fields.is_empty() {
        return String::new();
    }
    yaml::to_string(&mask.object(fields)).unwrap_or_default()
}
