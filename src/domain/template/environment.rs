//! `env` in a template. It is looked up by name and cannot be listed, so no run pays for it or spills it whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::Value;

use crate::surroundings::Surroundings;

/// The variables that `tools.yaml` sets for every command. `None` removes one.
pub type SharedEnv = BTreeMap<String, Option<String>>;

#[derive(Debug)]
pub enum EnvView {
    /// The caller's variables, under those of the settings.
    Whole(Surroundings, SharedEnv),
    /// All that a sandboxed command is told of its caller.
    PathOnly(Surroundings),
}

impl EnvView {
    pub fn get(&self, name: &str) -> Option<String> {
        let inherited = match self {
            Self::Whole(_, shared) if shared.contains_key(name) => return shared[name].clone(),
            Self::Whole(surroundings, _) => surroundings.variable_os(name),
            Self::PathOnly(surroundings) if name == "PATH" => surroundings.variable_os(name),
            Self::PathOnly(_) => None,
        };
        inherited.map(|value| value.to_string_lossy().into_owned())
    }
}

impl minijinja::value::Object for EnvView {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get(name.as_str()?).map(Value::from)
    }
}
