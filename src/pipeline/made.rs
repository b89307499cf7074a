//! What the calls of a run made, by which a tool notices that a dependency was rebuilt.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::domain::Name;
use crate::text;

/// The digests in `Run::made`, by tool. The order of the calls makes no difference.
#[derive(Default)]
pub struct Made(BTreeMap<Name, BTreeSet<String>>);

impl Made {
    pub fn add(&mut self, tool: &Name, made: Option<&String>) {
        if let Some(made) = made {
            self.0.entry(tool.clone()).or_default().insert(made.clone());
        }
    }

    pub fn by_tool(&self) -> &BTreeMap<Name, BTreeSet<String>> {
        &self.0
    }

    /// A tool with no files of its own passes this on.
    pub fn digest(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| text::digest(&json!(self.0).to_string()))
    }
}
