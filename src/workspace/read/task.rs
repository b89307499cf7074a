//! Included tasks, and the documents that add fields to one with `extends`.

use serde_json::{Value, json};

use super::field::Field;
use crate::domain::{Inclusion, Name, Template, suggest};
use crate::error::Error;
use crate::yaml::Node;

/// The fields that decide what runs. Only the task file may set them.
const FIXED: [&str; 7] = [
    "command",
    "cwd",
    "forward_args",
    "mode",
    "positional",
    "script",
    "shell",
];

/// Whether a document may not set `key`. With `runs_on` it may set `cwd`, since only the document knows where the
/// project is on the other host.
fn is_fixed(key: &str, document: &Node) -> bool {
    FIXED.contains(&key) && !(key == "cwd" && runs_elsewhere(document))
}

fn runs_elsewhere(document: &Node) -> bool {
    let runs_on = document.get("runs_on");
    runs_on.is_some_and(|node| matches!(node, Node::Map(_)))
}

/// A task, as the tool that it becomes.
#[derive(Debug, Clone)]
pub struct TaskFields {
    pub name: Name,
    /// The tool's fields, as a document would have them.
    pub fields: Value,
    pub aliases: Vec<Name>,
    /// The files that define the task, relative to its folder.
    pub sources: Vec<String>,
    pub inclusion: Inclusion,
}

/// The task that a document extends. In an included folder, it is one of that folder's.
pub fn read_base(root: &Field, field: &Field) -> Option<TaskFields> {
    let context = root.notes().context.clone();
    let name = field.parse(|written| context.qualified(&Name::parse(written)?))?;
    root.notes().extends = Some(name.clone());
    let keys = FIXED.into_iter().filter(|key| is_fixed(key, root.node));
    for fixed in keys.filter_map(|key| root.get(key)) {
        let error = Error::broken("a task runs as its own file says, so this cannot be changed");
        fixed.reject(error.hint("remove the field, or write a tool without `extends`"));
    }
    if let Some(task) = context.tools.tasks.get(&name) {
        return Some(task.clone());
    }
    if context.tools.may_be_unlisted(&name) {
        root.notes().lacks_base = true;
    } else {
        let known = context.tools.tasks.keys().map(Name::as_str);
        let hint = suggest::did_you_mean(name.as_str(), known);
        let hint = hint.unwrap_or("it takes a task of a file under `include` in tools.yaml".into());
        field.fail(Error::broken(format!("there is no included task named {name}")).hint(hint));
    }
    // The document's own fields can still be checked.
    Some(TaskFields {
        name,
        fields: json!({"command": ["true"], "forward_args": true}),
        aliases: Vec::new(),
        sources: Vec::new(),
        inclusion: context.inclusion().cloned().unwrap_or_default(),
    })
}

impl TaskFields {
    /// Merges the document's fields over the task's. What the document wrote keeps its place, so that a problem's line
    /// can be found.
    pub fn merged_with(&self, document: &Node) -> Node {
        let mut entries = match document {
            Node::Map(entries) => entries.clone(),
            _ => Vec::new(),
        };
        entries.retain(|(key, node)| *node != Node::Null && !is_fixed(key, document));
        let has = |key: &str| document.get(key).is_some_and(|node| *node != Node::Null);
        let mut own = self.fields.clone();
        if has("input_schema") {
            own["params"] = Value::Null;
        }
        if runs_elsewhere(document) {
            own["requires"] = Value::Null;
        }
        if has("sources") || has("generates") {
            let glob = |file: &String| Template::literal(&globset::escape(file));
            own["sources"] = json!(Vec::from_iter(self.sources.iter().map(glob)));
        }
        let Node::Map(own) = Node::of_json(&own) else {
            return Node::Map(entries);
        };
        for (key, node) in own {
            match entries.iter_mut().find(|(written, _)| *written == key) {
                Some((_, written)) => add_to(written, node),
                None => entries.push((key, node)),
            }
        }
        Node::Map(entries)
    }
}

/// Adds the task's own items or entries to those that the document has written.
fn add_to(written: &mut Node, own: Node) {
    match (&mut *written, own) {
        (Node::List(items), Node::List(more)) => items.extend(more),
        (Node::Text(_), Node::List(more)) => {
            *written = Node::List([vec![written.clone()], more].concat());
        }
        (Node::Map(entries), Node::Map(mut more)) => {
            more.retain(|(key, _)| entries.iter().all(|(written, _)| written != key));
            entries.extend(more);
        }
        _ => {}
    }
}
