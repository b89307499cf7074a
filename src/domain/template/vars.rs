//! `vars` in a template, where some of them are worked out only when they are read.

use std::sync::Arc;

use minijinja::value::{Enumerator, Serde};
use minijinja::{ErrorKind, Value};

use crate::domain::Object;
use crate::error::Result;

/// Gives the value of a computed name.
pub type Compute = Arc<dyn Fn(&str) -> Result<String> + Send + Sync>;

pub struct VarsView {
    /// The values that are written out. They override computed ones of the same name.
    pub plain: Object,
    pub computed: Vec<String>,
    pub compute: Compute,
}

impl minijinja::value::Object for VarsView {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let name = name.as_str()?;
        if let Some(value) = self.plain.get(name) {
            return Some(Value::from(Serde(value)));
        }
        if !self.computed.iter().any(|computed| computed == name) {
            return None;
        }
        // A value that is an error fails the template which uses it, whatever `default` that has.
        Some(match (self.compute)(name) {
            Ok(value) => value.into(),
            Err(error) => minijinja::Error::new(ErrorKind::InvalidOperation, error.message).into(),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let computed = self
            .computed
            .iter()
            .filter(|name| !self.plain.contains_key(*name));
        let names = self.plain.keys().chain(computed);
        Enumerator::Values(names.map(|name| name.as_str().into()).collect())
    }
}

impl std::fmt::Debug for VarsView {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("vars")
    }
}
