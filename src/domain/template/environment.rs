//! `env` in a template. It is looked up by name and cannot be listed, so no run pays for it or spills it whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::Value;

use crate::surroundings::Surroundings;

/// The variables that `tools.yaml` sets for every command. `None` removes one.
pub type SharedEnv = BTreeMap<String, Option<String>>;

#[derive(Debug, Clone)]
pub struct EnvView {
    pub inherited: Surroundings,
    /// A sandboxed tool inherits only PATH.
    pub is_sandboxed: bool,
    /// Variables that override the inherited ones.
    pub set: SharedEnv,
}

impl EnvView {
    pub fn get(&self, name: &str) -> Option<String> {
        if let Some(value) = self.set.get(name) {
            return value.clone();
        }
        if self.is_sandboxed && name != "PATH" {
            return None;
        }
        let value = self.inherited.variable_os(name)?;
        Some(value.to_string_lossy().into_owned())
    }
}

impl minijinja::value::Object for EnvView {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get(name.as_str()?).map(Value::from)
    }
}
