//! `env` in a template. It is looked up by name and cannot be listed, so no run pays for it or spills it whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::Value;

/// The variables that `tools.yaml` sets for every command. `None` removes one.
pub type SharedEnv = BTreeMap<String, Option<String>>;

#[derive(Debug)]
pub enum EnvView {
    /// This process's variables, under those of the settings.
    Whole(SharedEnv),
    /// All that a sandboxed command is told of its caller.
    PathOnly,
}

impl EnvView {
    pub fn get(&self, name: &str) -> Option<String> {
        let inherited = || std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        match self {
            Self::Whole(shared) => shared.get(name).cloned().unwrap_or_else(inherited),
            Self::PathOnly => inherited().filter(|_| name == "PATH"),
        }
    }
}

impl minijinja::value::Object for EnvView {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get(name.as_str()?).map(Value::from)
    }
}
