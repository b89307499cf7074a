//! The limit on what the templates of one call give together. Each alone is within `ValueSize::check`.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::size::ValueSize;
use crate::error::{Error, Result};
use crate::limits;

/// How much a call's templates have produced so far. Clones share the count.
#[derive(Debug, Clone, Default)]
pub struct TemplateAllowance(Arc<Mutex<ValueSize>>);

impl TemplateAllowance {
    /// Fails once more has been spent than the limit allows.
    pub fn check(&self) -> Result<()> {
        let spent = *self.0.lock();
        let limit = if spent.bytes > limits::CALL_TEMPLATES_BYTES {
            limits::in_words(limits::CALL_TEMPLATES_BYTES)
        } else if spent.values > limits::JSON_VALUES {
            format!("{} values", limits::JSON_VALUES)
        } else {
            return Ok(());
        };
        Err(Error::failed(format!(
            "the templates of this call together give more than the limit of {limit}"
        )))
    }

    pub(super) fn spend(&self, size: ValueSize) -> Result<()> {
        let mut spent = self.0.lock();
        *spent = spent.plus(size);
        drop(spent);
        self.check()
    }

    pub fn spend_on_text(&self, bytes: usize) -> Result<()> {
        self.spend(ValueSize::text(bytes))
    }

    pub fn spend_on_json(&self, value: &Value) -> Result<()> {
        self.spend(ValueSize::of_json(value))
    }
}
