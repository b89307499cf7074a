//! Checkpoints: named values that say what an attempt has decided so far, such as the items of a `for_each`.
//!
//! They are stored only if the run parks. A resumed run executes again from its start, and reads them to decide the
//! same.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::run_record::Record;
use crate::error::{Context, Result};

impl Record<'_> {
    /// Reads back the checkpoints that were stored when the run parked.
    pub fn load_checkpoints(&self) -> Result<()> {
        let store = &self.recorder.session.store;
        if let Some(sealed) = store.resume_data(self.run().run_id)?.bookmarks {
            let checkpoints = self
                .recorder
                .mask
                .unseal(&sealed)
                .map_err(|error| error.within("it cannot go on where it stood"))?;
            self.checkpoints.replace(checkpoints);
        }
        Ok(())
    }

    pub fn checkpoint<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let checkpoints = self.checkpoints.borrow();
        let Some(stored) = checkpoints.get(name) else {
            return Ok(None);
        };
        let value = T::deserialize(stored).context(|| "it cannot go on where it stood".into())?;
        Ok(Some(value))
    }

    pub fn set_checkpoint(&self, name: &str, value: &impl Serialize) {
        self.checkpoints
            .borrow_mut()
            .insert(name.to_owned(), json!(value));
    }
}
