//! The days or slots of a backfill as jobs, and which days need none.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::domain::{Name, Object, RunId, Sealed, Status, Tool, ValueKind};
use crate::error::Result;
use crate::pipeline::{Grants, Origin};
use crate::store::DayRun;
use crate::text;
use crate::workspace::Session;

/// What one run of a backfill makes up for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum DayOrSlot {
    Day(NaiveDate),
    Slot(Timestamp),
}

impl std::fmt::Display for DayOrSlot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Day(day) => day.fmt(f),
            Self::Slot(slot) => slot.fmt(f),
        }
    }
}

/// The work of a job that makes up one past slot of a trigger.
#[derive(Serialize, Deserialize)]
pub struct SlotJob {
    pub slot: Timestamp,
    /// What the backfill grants, in addition to the trigger's own `approve`.
    pub grants: Grants,
    pub is_forced: bool,
}

/// The runs of one tool that differ only in their day.
#[derive(Clone, Serialize, Deserialize)]
pub struct DailyRunSeries {
    pub tool: Name,
    /// The parameter that takes the day.
    pub parameter: String,
    /// The other inputs that a run must have had to belong to the series, masked as history has them.
    pub subject: Object,
}

/// The work of a job that runs a tool for one day.
#[derive(Serialize, Deserialize)]
pub struct DayJob {
    pub series: DailyRunSeries,
    pub day: NaiveDate,
    /// The input as it was typed, without the day.
    pub input: Sealed,
    pub origin: Origin,
    /// The job runs even if the day is completed.
    pub is_forced: bool,
}

/// What history says of a series. Each run is read once, however often this is brought up to date.
#[derive(Default)]
pub struct BackfillProgress {
    pub completed: BTreeSet<NaiveDate>,
    /// Runs that were seen awaiting approval. Asking a second time for their days would have them done twice.
    pub parked: BTreeMap<NaiveDate, RunId>,
    next_seq: i64,
    unfinished: Vec<i64>,
}

/// The parameter that says which day a run is about: `date`, else the only date among the scope keys or at all.
pub fn date_parameter(tool: &Tool) -> Option<String> {
    let mut parameters = tool.parameters();
    if parameters.iter().any(|parameter| parameter.name == "date") {
        return Some("date".into());
    }
    parameters.retain(|parameter| parameter.kind() == ValueKind::Date);
    if parameters.iter().any(|parameter| parameter.is_scope_key) {
        parameters.retain(|parameter| parameter.is_scope_key);
    }
    match &parameters[..] {
        [only] => Some(only.name.clone()),
        _ => None,
    }
}

impl DailyRunSeries {
    pub fn includes(&self, input: &Object) -> bool {
        self.subject
            .iter()
            .all(|(key, value)| input.get(key) == Some(value))
    }

    pub fn key(&self) -> String {
        let sorted: BTreeMap<_, _> = self.subject.iter().collect();
        text::digest(&serde_json::json!([self.tool, sorted]).to_string())
    }
}

impl BackfillProgress {
    pub fn of(session: &Session, series: &DailyRunSeries) -> Result<Self> {
        let mut progress = Self::default();
        progress.refresh(session, series)?;
        Ok(progress)
    }

    /// Reads the runs that are new or were unfinished. A day that a fallback did counts as completed only until a
    /// model is chosen.
    pub fn refresh(&mut self, session: &Session, series: &DailyRunSeries) -> Result<()> {
        let store = &session.store;
        let has_model = session.workspace.settings.model.is_some();
        if self.next_seq == 0 {
            // The runs of these days have been pruned.
            for done in store.done_days(&series.tool)? {
                if done.was_about(&series.subject) && !(done.fell_back && has_model) {
                    self.completed.extend(done.day(&series.parameter));
                }
            }
            self.next_seq = 1;
        }

        let mut unread: Vec<_> = self.unfinished.iter().map(|seq| *seq..=*seq).collect();
        unread.push(self.next_seq..=i64::MAX);
        let mut unfinished = Vec::new();
        for seqs in unread {
            store.each_occurrence_in(&series.tool, seqs, |run: DayRun| {
                self.next_seq = self.next_seq.max(run.seq + 1);
                let Some(day) = run.day(&series.parameter) else {
                    return;
                };
                if !series.includes(&run.scope) {
                    return;
                }
                match run.status {
                    Status::Completed if run.has_locked_out_call => {}
                    Status::Completed if !(run.fell_back && has_model) => {
                        self.completed.insert(day);
                    }
                    Status::AwaitingApproval => {
                        self.parked.insert(day, run.run_id);
                    }
                    Status::Queued | Status::Running => unfinished.push(run.seq),
                    _ => {}
                }
            })?;
        }
        self.unfinished = unfinished;
        Ok(())
    }
}
