//! A run that may not be stored yet.

use crate::domain::Run;
use crate::store::NewRun;

/// A run, and what is needed to write its first row while it has none.
pub struct Draft {
    pub run: Run,
    pub new_run: Option<NewRun>,
}

impl Draft {
    pub fn stored(run: Run) -> Self {
        Self { run, new_run: None }
    }

    pub fn is_stored(&self) -> bool {
        self.new_run.is_none()
    }

    pub fn parent_attempt(&self) -> u32 {
        self.new_run.as_ref().map_or(0, |new| new.parent_attempt)
    }

    /// Makes a new call the retry of a copied call that failed.
    pub fn repeat(&mut self, spare: &Run) {
        self.run.retry_of = spare.retry_of;
        if let Some(new_run) = &mut self.new_run {
            new_run.repeats = Some(spare.run_id);
        }
    }
}
