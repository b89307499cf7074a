//! Every run that `history` has shown, kept here because `prune` removes them there.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::Checked;

#[derive(Debug, Clone, Deserialize)]
pub struct Run {
    pub run_id: String,
    pub parent_run_id: Option<String>,
    pub cid: String,
    pub tool_name: String,
    pub trigger_name: String,
    pub call: Option<String>,
    pub status: String,
    pub error: Option<String>,
    pub started_at: Option<String>,
    pub scheduled_for: Option<String>,
    pub retry_of: Option<String>,
    pub scope: Value,
    #[serde(default)]
    pub kept: bool,
}

impl Run {
    pub fn tag(&self) -> &str {
        self.scope["tag"].as_str().unwrap_or_default()
    }

    pub fn has_ended(&self) -> bool {
        !["queued", "running", "awaiting_approval"].contains(&self.status.as_str())
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == "completed" || self.status == "skipped"
    }

    pub fn was_cut_off(&self) -> bool {
        self.status == "cancelled" || self.status == "interrupted"
    }

    /// Whether this run is the clean-up that was queued for another.
    pub fn is_cleanup(&self) -> bool {
        self.tool_name.ends_with(".finally")
    }

    /// Whether this run's parent called it from `list`, such as `steps`.
    pub fn is_in(&self, list: &str) -> bool {
        self.call
            .as_ref()
            .is_some_and(|call| call.starts_with(list))
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The runs, in the order in which they were first seen.
    runs: Vec<Run>,
    places: BTreeMap<String, usize>,
    /// The roots that `history` showed when it was last read.
    present: BTreeSet<String>,
    /// A prune removed a run before its end was seen, so the marks cannot all be explained.
    pub has_gaps: bool,
}

impl Ledger {
    /// Takes in the output of `history`, and gives the roots that are no longer in it.
    pub fn update(&mut self, history: Value) -> Checked<Vec<Run>> {
        let shown: Vec<Run> = serde_json::from_value(history).map_err(|error| error.to_string())?;
        let mut gone = std::mem::take(&mut self.present);
        for run in shown.into_iter().rev() {
            if run.parent_run_id.is_none() {
                gone.remove(&run.run_id);
                self.present.insert(run.run_id.clone());
            }
            let Some(&place) = self.places.get(&run.run_id) else {
                self.places.insert(run.run_id.clone(), self.runs.len());
                self.runs.push(run);
                continue;
            };
            let before = &self.runs[place];
            ensure!(
                before.kept || !before.has_ended() || before.status == run.status,
                "rule 3: {} had ended as {}, and is now {}",
                run.run_id,
                before.status,
                run.status
            );
            self.runs[place] = run;
        }
        Ok(gone.iter().filter_map(|id| self.get(id)).cloned().collect())
    }

    pub fn get(&self, id: &str) -> Option<&Run> {
        Some(&self.runs[*self.places.get(id)?])
    }

    /// Every run but the calls that a retry took over, which did no work of their own.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.kept)
    }

    pub fn roots(&self) -> impl Iterator<Item = &Run> {
        self.runs().filter(|run| run.parent_run_id.is_none())
    }

    pub fn present_roots(&self) -> impl Iterator<Item = &Run> {
        self.roots()
            .filter(|run| self.present.contains(&run.run_id))
    }

    pub fn children<'a>(&'a self, parent: &'a Run) -> impl Iterator<Item = &'a Run> {
        self.runs()
            .filter(|run| run.parent_run_id.as_ref() == Some(&parent.run_id))
    }

    /// This run, its caller, and so on to the root.
    pub fn lineage(&self, id: &str) -> impl Iterator<Item = &Run> {
        std::iter::successors(self.get(id), |run| self.get(run.parent_run_id.as_ref()?))
    }
}
