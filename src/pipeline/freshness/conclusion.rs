//! When a run ends, writes its tool's fingerprint and works out the artifacts that its caller is told of.

use serde_json::json;

use super::comparison::{CurrentFiles, Fingerprint, Success};
use super::snapshot::{FingerprintStore, Snapshot};
use super::{REUSED_WORK, UP_TO_DATE_SLOT, WORK_START, WorkStart, can_be_up_to_date};
use crate::domain::{FingerprintRef, FreshnessInfo, SkipReason, Tool};
use crate::error::Result;
use crate::pipeline::artifacts::Artifacts;
use crate::pipeline::executor::Outcome;
use crate::pipeline::record::Record;
use crate::pipeline::streams;
use crate::pipeline::tree::Tree;
use crate::process::InputState;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::text;

/// The checkpoint that holds the artifacts of the latest attempt's calls.
const CALLS: &str = "made_by_calls";

pub fn note_calls(record: &Record, calls: &Artifacts) {
    if !calls.fingerprint_refs.is_empty() {
        record.set_checkpoint(CALLS, calls);
    }
}

/// Writes the fingerprint of a run that has ended, and returns the value for its `made`. `outcome` is `None` if the run
/// failed.
pub fn conclude(
    tree: &Tree,
    record: &Record,
    tool: &Tool,
    outcome: Option<&Outcome>,
    stop: &Stop,
) -> Option<FreshnessInfo> {
    let mut writer = FingerprintWriter {
        tree,
        record,
        tool,
        stop,
        made: Artifacts::default(),
    };
    // After an error here, the worst that happens is that the work is done again.
    let own_work = writer.settle(outcome).unwrap_or(None);
    let mut made = writer.made;
    if !tool.context.is_empty() || !tool.flow.up_to_date.is_empty() {
        made.add_without_fingerprint(&record.run());
    }

    let digest = match own_work {
        Some(own_work) => {
            made.fingerprint_refs.extend(own_work.fingerprint_refs);
            own_work.digest
        }
        None => {
            made.add_unverified(&record.run());
            made.digest()
        }
    };
    let freshness_info = FreshnessInfo {
        digest,
        fingerprint_refs: made.fingerprint_refs,
    };
    (freshness_info != FreshnessInfo::default()).then_some(freshness_info)
}

struct FingerprintWriter<'a> {
    tree: &'a Tree<'a>,
    record: &'a Record<'a>,
    tool: &'a Tool,
    stop: &'a Stop,
    /// The artifacts of the run's calls.
    made: Artifacts,
}

impl FingerprintWriter<'_> {
    /// The artifacts of the tool's own work, or `None` if they cannot be verified.
    fn settle(&mut self, outcome: Option<&Outcome>) -> Result<Option<FreshnessInfo>> {
        self.made = self.record.checkpoint(CALLS)?.unwrap_or_default();
        if let Some(own_work) = self.record.checkpoint(REUSED_WORK)? {
            return Ok(Some(own_work));
        }
        let has_completed = matches!(outcome, Some(Outcome::Output(_)));
        if let Some(start) = self.record.checkpoint(WORK_START)? {
            return self.write_fingerprint(&start, has_completed);
        }

        let flow = &self.tool.flow;
        match outcome {
            Some(Outcome::Skipped(SkipReason::Lock, _)) => Ok(None),
            None if can_be_up_to_date(self.tool) => Ok(None),
            Some(Outcome::Output(_)) if !flow.has_files() && !flow.up_to_date.is_empty() => {
                let run_id = self.record.run().run_id;
                self.tree.store().write(Durability::Normal, |tx| {
                    tx.put_fingerprint(&self.tool.name, UP_TO_DATE_SLOT, &run_id)
                })?;
                Ok(Some(super::artifacts_of_run(Some(run_id), &self.made)))
            }
            _ => Ok(Some(FreshnessInfo {
                digest: self.made.digest(),
                ..FreshnessInfo::default()
            })),
        }
    }

    fn write_fingerprint(
        &self,
        start: &WorkStart,
        has_completed: bool,
    ) -> Result<Option<FreshnessInfo>> {
        let store = self.tree.store();
        let mask = &self.tree.recorder.mask;
        let workspace = self.tree.workspace();
        let name = &self.tool.name;
        let fingerprints =
            FingerprintStore::new(workspace, store, mask, name, &start.tool_globs, self.stop)?;
        let mut fingerprint = start.fingerprint.clone();
        let mut snapshots = Vec::new();
        if has_completed {
            let judged = self.judge(
                start,
                fingerprints.clone(),
                &mut fingerprint.touched,
                &mut snapshots,
            );
            let judged = judged.unwrap_or_else(|error| Err(error.message));
            fingerprint.success = judged.map_err(|why| mask.text(&why));
        }

        store.write(Durability::Normal, |tx| {
            let latest = fingerprints.fingerprint::<Fingerprint>()?;
            fingerprint.runs = latest.map(|latest| latest.runs).unwrap_or_default();
            // Nobody knows which run's result is on the disk, and the other run may yet be killed halfway.
            if fingerprint.runs != [self.record.run().run_id] {
                fingerprint.success = Err("its last two runs overlapped".into());
            }
            fingerprints.put(tx, &fingerprint, &Vec::from_iter(&snapshots))
        })?;
        Ok(fingerprint
            .success
            .as_ref()
            .ok()
            .map(Success::freshness_info))
    }

    /// Builds the success of a run that completed, or says why that does not count.
    fn judge(
        &self,
        start: &WorkStart,
        fingerprints: FingerprintStore,
        touched: &mut String,
        snapshots: &mut Vec<Snapshot>,
    ) -> Result<Result<Success, String>> {
        let fingerprint_ref = FingerprintRef {
            tool: self.tool.name.clone(),
            run_id: self.record.run().run_id,
            slot: Some(fingerprints.slot.clone()),
        };
        let tool_globs = fingerprints.mask.seal(&start.tool_globs);
        let files =
            CurrentFiles::new(fingerprints, start.tool_globs.clone(), Some(&start.sources))?;
        let (outputs, _) = files.outputs(None)?;
        let sources = files.sources;

        // Moving a file away and back leaves the same trace as `chmod` or `ln`. Only the tool does it in every run.
        let before = std::mem::replace(touched, sources.touched());
        let written = sources.written_since(&start.sources, &outputs, *touched != before);
        let mut flaw = start.flaw.clone();
        if streams::had_input(self.record)? {
            flaw = Some(super::OTHER_INPUT.into());
        }
        let flaw = flaw.or(written.map(|change| format!("{change} during its last run")));

        let own = if !self.tool.flow.generates.is_empty() {
            json!(outputs.summary.content)
        } else if self.tool.flow.up_to_date.is_empty() {
            json!([start.key.digest, start.sources.content])
        } else {
            json!(fingerprint_ref.run_id)
        };

        let success = Success {
            key: start.key.clone(),
            tool_globs,
            sources: sources.summary.clone(),
            outputs: outputs.summary.clone(),
            made: text::digest(&json!([own, self.made.digest()]).to_string()),
            fingerprint_ref,
            calls: &self.made.fingerprint_refs - &start.fingerprint_refs,
            ignores_input: start.input_is_open && self.tree.input.state() == InputState::Open,
        };
        *snapshots = vec![sources, outputs];
        match flaw {
            Some(flaw) => Ok(Err(flaw)),
            None => Ok(Ok(success)),
        }
    }
}
