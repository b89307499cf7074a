//! What a remote caller gets of a comparison of two runs.

use serde::Serialize;

use super::Redactor;
use crate::error::Result;
use crate::pipeline::diff::{
    ComparedRun, DefinitionChange, NewLines, RunDiff, StepChange, ValueChange,
};

#[derive(Serialize)]
pub struct DiffView {
    before: ComparedRun,
    after: ComparedRun,
    changed: String,
    input: Vec<ValueChange>,
    vars: Vec<ValueChange>,
    definitions: Vec<DefinitionChange>,
    steps: Vec<StepChange>,
    log: NewLines,
    notes: Vec<String>,
}

impl Redactor<'_> {
    /// The new lines tell of both logs, so if either run is withheld, the texts of both are taken out.
    pub fn diff(&self, mut diff: RunDiff) -> Result<DiffView> {
        for cid in [diff.before.cid, diff.after.cid] {
            if let Some(why) = self.withholds(cid)? {
                diff.withhold_texts(why);
            }
        }
        Ok(DiffView {
            before: diff.before,
            after: diff.after,
            changed: diff.changed,
            input: diff.input,
            vars: diff.vars,
            definitions: diff.definitions,
            steps: diff.steps,
            log: diff.log,
            notes: diff.notes,
        })
    }
}

impl DiffView {
    /// No other route gives a scoped token the settings, so it learns only which of them changed.
    pub fn hide_values_of_vars(&mut self) {
        for var in &mut self.vars {
            var.before = "withheld".into();
            var.after = "withheld".into();
        }
    }
}
