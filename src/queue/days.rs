//! The days or slots of a backfill as jobs, and which days need none.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::domain::{Name, Object, RunId, Sealed, Status, Tool, ValueKind};
use crate::error::Result;
use crate::pipeline::{Grants, Origin};
use crate::store::Occurrence;
use crate::text;
use crate::workspace::Session;

/// What one run of a backfill makes up for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Moment {
    Day(NaiveDate),
    Slot(Timestamp),
}

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Day(day) => day.fmt(f),
            Self::Slot(slot) => slot.fmt(f),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SlotJob {
    pub slot: Timestamp,
    /// Beside the trigger's own.
    pub grants: Grants,
    pub is_forced: bool,
}

/// The runs of one tool that differ only in their day.
#[derive(Clone, Serialize, Deserialize)]
pub struct Series {
    pub tool: Name,
    /// The one that takes the day.
    pub parameter: String,
    /// What else a run must have been about, masked as history has it.
    pub subject: Object,
}

#[derive(Serialize, Deserialize)]
pub struct DayJob {
    pub series: Series,
    pub day: NaiveDate,
    /// Without the day, and as it was typed.
    pub input: Sealed,
    pub origin: Origin,
    /// It runs although the day is completed.
    pub is_forced: bool,
}

/// What history says of a series. Each run is read once, however often this is brought up to date.
#[derive(Default)]
pub struct Progress {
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
    parameters
        .pop()
        .filter(|_| parameters.is_empty())
        .map(|parameter| parameter.name)
}

impl Series {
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

impl Progress {
    pub fn of(session: &Session, series: &Series) -> Result<Self> {
        let mut progress = Self::default();
        progress.refresh(session, series).map(|()| progress)
    }

    /// What a fallback did is redone once there is a model.
    pub fn refresh(&mut self, session: &Session, series: &Series) -> Result<()> {
        let has_model = session.workspace.settings.model.is_some();
        if self.next_seq == 0 {
            let removed = session.store.done_days(&series.tool)?.into_iter();
            let done =
                removed.filter(|it| it.was_about(&series.subject) && !(it.fell_back && has_model));
            self.completed
                .extend(done.filter_map(|it| it.day(&series.parameter)));
            self.next_seq = 1;
        }
        let unread = self
            .unfinished
            .iter()
            .map(|seq| *seq..=*seq)
            .chain([self.next_seq..=i64::MAX]);
        let mut unfinished = Vec::new();
        for seqs in unread.collect::<Vec<_>>() {
            session
                .store
                .each_occurrence_in(&series.tool, seqs, |run: Occurrence| {
                    self.next_seq = self.next_seq.max(run.seq + 1);
                    let Some(day) = run
                        .day(&series.parameter)
                        .filter(|_| series.includes(&run.scope))
                    else {
                        return;
                    };
                    match run.status {
                        Status::Completed if run.has_locked_out_call => {}
                        Status::Completed if !(run.fell_back && has_model) => {
                            _ = self.completed.insert(day)
                        }
                        Status::AwaitingApproval => _ = self.parked.insert(day, run.run_id),
                        Status::Queued | Status::Running => unfinished.push(run.seq),
                        _ => {}
                    }
                })?;
        }
        self.unfinished = unfinished;
        Ok(())
    }
}
