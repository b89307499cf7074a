//! The values that the templates of one call can read.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use serde::Serialize;

use super::{EnvView, TemplateAllowance, VarsView};

/// The names that the templates of one call can see, and how much those templates may still give.
#[derive(Debug, Default)]
pub struct Variables {
    values: BTreeMap<String, minijinja::Value>,
    pub allowance: TemplateAllowance,
}

/// A copy is for another call, such as a step or an item, so it has an allowance of its own.
impl Clone for Variables {
    fn clone(&self) -> Self {
        Self {
            values: self.values.clone(),
            allowance: TemplateAllowance::default(),
        }
    }
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        self.values
            .insert(name.to_owned(), minijinja::Value::from(Serde(value)));
    }

    pub fn set_env(&mut self, view: EnvView) {
        self.values
            .insert("env".to_owned(), minijinja::Value::from_object(view));
    }

    pub fn set_vars(&mut self, view: VarsView) {
        self.values
            .insert("vars".to_owned(), minijinja::Value::from_object(view));
    }

    /// A copy for the same call, with more variables in `env`. A parameter that is named `env` is left alone.
    pub(super) fn with_env_variables(
        &self,
        more: impl Iterator<Item = (String, Option<String>)>,
    ) -> Self {
        let mut variables = self.clone();
        variables.allowance = self.allowance.clone();
        if let Some(env) = self.values.get("env")
            && let Some(view) = env.downcast_object_ref::<EnvView>()
        {
            let mut view = view.clone();
            view.set.extend(more);
            variables.set_env(view);
        }
        variables
    }

    pub fn with(&self, name: &str, value: &impl Serialize) -> Self {
        let mut variables = self.clone();
        variables.set(name, value);
        variables
    }

    pub(super) fn context(&self) -> minijinja::Value {
        minijinja::Value::from(self.values.clone())
    }
}
