//! A run that may not be stored yet.

use crate::domain::Run;
use crate::store::NewRun;

/// A run, and what is needed to write its first row while it has none.
pub struct RunDraft {
    pub run: Run,
    pub new_run: Option<NewRun>,
}

impl RunDraft {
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
    pub fn repeat(&mut self, copy: &Run) {
        self.run.retry_of = copy.retry_of;
        if let Some(new_run) = &mut self.new_run {
            new_run.repeats = Some(copy.run_id);
        }
    }
}
