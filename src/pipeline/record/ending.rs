//! Writes the end of a run, and returns its result to the caller.

use serde_json::Value;

use super::run_record::Record;
use crate::domain::{Ending, Sealed, plain_text};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::pipeline::excerpt::Excerpt;
use crate::pipeline::frontend::Update;
use crate::pipeline::output::too_large;
use crate::pipeline::task::{CallOutput, CallResult, RetryAge};
use crate::pipeline::transition::{self, StateChange, transition};
use crate::sql::Durability;
use crate::store::ResumeData;

impl Record<'_> {
    /// Ends the calls that an attempt has left open.
    pub fn close_calls(&self) -> Result<()> {
        let recorder = self.recorder;
        let ending = transition::ended_first();
        let closed = recorder.retry_write(|| {
            recorder.session.store.write(Durability::Normal, |tx| {
                transition::close_calls(tx, &recorder.publisher(), &self.run(), &ending)
            })
        })?;
        for call in &closed {
            recorder.frontend.send(Update::Changed(call));
        }
        Ok(())
    }

    /// Ends the run with the status that `error` stands for.
    pub fn fail(self, error: Error) -> Result<CallResult> {
        let mut error = self.recorder.mask.error(error);
        let is_cut_off = error.code == Code::Cancelled
            && self.run().is_root()
            && self.recorder.is_shutting_down();
        if is_cut_off {
            error.message = "the process that was running it was stopped".into();
            let can_be_retried = !self.recorder.origin.has_no_tool;
            error.hint = can_be_retried.then(|| self.run().how_to_retry());
        }
        let ending = Ending::of_error(&error);
        self.update(|run| run.hint = error.hint);
        self.write_end(ending, is_cut_off)
    }

    pub fn end(self, ending: Ending) -> Result<CallResult> {
        self.write_end(ending, false)
    }

    /// Writes the ending, and returns the output that was noted in the run.
    fn write_end(self, ending: Ending, is_cut_off: bool) -> Result<CallResult> {
        let recorder = self.recorder;
        let was_cut = self.run().output_truncated;
        let is_root = self.run().is_root();
        let (mut output, sealed) = self.split_output();
        let is_needed_whole = !is_root && !was_cut && ending.status().is_success();
        let data = ResumeData {
            whole_output: if is_needed_whole { sealed } else { None },
            bookmarks: None,
        };

        let write = || {
            let publisher = self.publisher_for_stopping(is_cut_off)?;
            self.commit(Durability::Normal, |tx, draft| {
                let state = StateChange::ending(tx, ending.clone()).state;
                let change = StateChange {
                    resume_data: Some(&data),
                    ..self.change(state, &draft.new_run)
                };
                let closed = transition(tx, &publisher, &mut draft.run, change)?;
                if is_root && !draft.is_stored() {
                    recorder.store_tree_data(tx, draft)?;
                }
                Ok(closed)
            })
        };
        let closed = if self.is_stored() {
            recorder.retry_write(write)?
        } else {
            write()?
        };

        if is_root {
            self.update(|run| {
                run.output = output.take();
                run.output_truncated = was_cut;
            });
        }
        for call in &closed {
            recorder.frontend.send(Update::Changed(call));
        }
        self.tell();
        let was_shown = self.is_output_shown.get();
        if is_root && was_shown {
            recorder.frontend.send(Update::ResultShown);
        }

        let output = if was_cut {
            CallOutput::Cut(too_large())
        } else {
            CallOutput::Whole(output)
        };
        Ok(CallResult {
            run: self.into_draft().run,
            output,
            age: RetryAge::NEW,
            was_shown,
        })
    }

    /// Leaves in the run what history keeps of its output. Returns the whole output, which for a root is masked, and
    /// the same sealed if history's differs.
    fn split_output(&self) -> (Value, Option<Sealed>) {
        let mask = &self.recorder.mask;
        let run = &mut self.draft.borrow_mut().run;
        let mut output = run.output.take();
        let sealed = mask.seal(&output);
        // An output can be large, so it is copied whole only to be masked.
        let mut masked = None;
        if sealed.holds_secret() && run.is_root() {
            output = mask.value(output);
        } else if sealed.holds_secret() {
            masked = Some(mask.value(output.clone()));
        }
        let shown = masked.as_ref().unwrap_or(&output);
        if !run.output_truncated
            && let Some(excerpt) = excerpt_of(shown)
        {
            run.output = excerpt.into();
            run.output_truncated = true;
        } else {
            run.output = shown.clone();
        }
        let differs = run.output_truncated || masked.is_some();
        (output, differs.then_some(sealed))
    }
}

/// What history keeps of an output that is too long for it. A cut JSON value becomes text.
fn excerpt_of(output: &Value) -> Option<String> {
    let mut excerpt = Excerpt::new(limits::STORED_OUTPUT_BYTES);
    match output {
        Value::String(text) => excerpt.push(text.as_bytes()),
        other => excerpt.push(plain_text(other).as_bytes()),
    }
    excerpt.is_cut().then(|| excerpt.into_text())
}
