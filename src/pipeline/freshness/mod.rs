//! Decides whether a tool is up to date: it would be given the same things as at its last success, and its outputs are
//! as it left them.
//!
//! `comparison` gives the verdict. This file voids the fingerprint before the work, and `conclusion` writes it
//! afterwards.

mod comparison;
mod conclusion;
mod environment;
pub mod forecast;
mod key;
mod key_inputs;
mod salt;
mod scripts;
mod snapshot;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::artifacts::Artifacts;
use super::frontend::Update;
use super::gate::Permit;
use super::sources::ToolGlobs;
use crate::domain::{FingerprintRef, FreshnessInfo, Object, RunId, Tool};
use crate::error::Result;
use crate::process::InputState;
use crate::sql::Durability;
use crate::text;
use comparison::{Comparison, CurrentFiles, Fingerprint, FreshnessVerdict};
pub use conclusion::{conclude, note_calls};
use key::CacheKey;
use key_inputs::KeyInputs;
use snapshot::Summary;

/// The checkpoint that holds a run's `WorkStart`.
const WORK_START: &str = "begun_with";

/// The checkpoint that holds the artifacts of the earlier work that makes a run up to date.
const REUSED_WORK: &str = "standing";

/// Under this slot a tool that has only `up_to_date` keeps the id of its last completed run.
const UP_TO_DATE_SLOT: &str = "up_to_date";

const FORCED: &str = "it was forced";
const OTHER_INPUT: &str = "its standard input changed";

/// How things stood when a run began its work.
#[derive(Serialize, Deserialize)]
struct WorkStart {
    #[serde(rename = "footprint")]
    tool_globs: ToolGlobs,
    key: CacheKey,
    sources: Summary,
    /// The voided fingerprint, as the run wrote it.
    fingerprint: Fingerprint,
    /// The fingerprints of its `deps` and `context`, which run even when the tool is skipped.
    #[serde(rename = "receipts")]
    fingerprint_refs: BTreeSet<FingerprintRef>,
    input_is_open: bool,
    /// Why the run's success will not count.
    flaw: Option<String>,
}

fn can_be_up_to_date(tool: &Tool) -> bool {
    tool.flow.has_files() || !tool.flow.up_to_date.is_empty()
}

/// Whether the tool can be skipped. `failed_test` is the first of its `up_to_date` tests that did not pass.
///
/// If the tool is not up to date, its last success no longer counts, since the work that follows may fail and leave its
/// outputs half made.
pub fn is_up_to_date(
    permit: &Permit,
    context: &Object,
    made: &Artifacts,
    failed_test: Option<&str>,
) -> Result<bool> {
    let tool = permit.tool();
    let mut objection = match failed_test {
        Some(test) => Some(format!(
            "the test `{}` failed",
            text::shorten(test.trim(), 200)
        )),
        None if permit.origin().options.force => Some(FORCED.to_owned()),
        None => None,
    };
    if !tool.flow.has_files() {
        if tool.flow.up_to_date.is_empty() || objection.is_some() {
            return Ok(false);
        }
        let last_run = permit.store().fingerprint(&tool.name, UP_TO_DATE_SLOT)?;
        let own_work = artifacts_of_run(last_run, made);
        permit.record().set_checkpoint(REUSED_WORK, &own_work);
        return Ok(true);
    }

    let inputs = key_inputs_of(permit, context, made);
    let comparison = Comparison::new(&inputs, permit.store(), permit.mask(), permit.stop())?;
    let tell_of = |files: &CurrentFiles| {
        let update = Update::Sources(&files.tool_globs, &files.source_files);
        permit.frontend().send(update);
    };
    tell_of(&comparison.own);

    let input = if permit.has_own_input() {
        permit.tree().input.state()
    } else {
        InputState::Empty
    };
    // Reading the input to compare it would take it from the command, so any input counts as changed.
    if let Some(success) = comparison.last_success()
        && (input == InputState::Waiting || (input == InputState::Open && !success.ignores_input))
    {
        objection.get_or_insert(OTHER_INPUT.into());
    }

    let verdict = comparison.verdict(objection, &mut |files, success, outputs| {
        if files.tool_globs != comparison.own.tool_globs {
            tell_of(files);
        }
        files.refresh(success, outputs)
    })?;
    match verdict {
        FreshnessVerdict::Fresh(success) => {
            permit
                .record()
                .set_checkpoint(REUSED_WORK, &success.freshness_info());
            Ok(true)
        }
        FreshnessVerdict::Stale(why) => {
            let fingerprint = void_fingerprint(permit, &comparison.own, &why)?;
            let start = WorkStart {
                tool_globs: comparison.own.tool_globs,
                key: comparison.key,
                sources: comparison.own.sources.summary,
                fingerprint,
                fingerprint_refs: made.fingerprint_refs.clone(),
                input_is_open: input == InputState::Open,
                flaw: None,
            };
            permit.record().set_checkpoint(WORK_START, &start);
            Ok(false)
        }
    }
}

/// Marks the tool's last success as no longer valid, and notes in the run why the tool runs.
fn void_fingerprint(permit: &Permit, files: &CurrentFiles, why: &str) -> Result<Fingerprint> {
    let run_id = permit.run_id();
    // A later attempt keeps the reason of the first.
    let earlier = permit.run().rerun_reason.clone();
    let why = earlier.unwrap_or_else(|| permit.mask().text(why));
    // After a power cut, only this would show that a tool with no outputs had begun other work.
    let durability = if permit.tool().flow.generates.is_empty() {
        Durability::Full
    } else {
        Durability::Normal
    };
    let fingerprint = permit.store().write(durability, |tx| {
        let mut fingerprint = Fingerprint {
            runs: Vec::new(),
            touched: String::new(),
            success: Err("its last run did not complete".into()),
        };
        if let Some(latest) = files.fingerprints.fingerprint::<Fingerprint>()? {
            fingerprint.touched = latest.touched;
            for other in latest.runs {
                if other != run_id
                    && tx
                        .status_of(other)?
                        .is_some_and(|status| !status.is_final())
                {
                    fingerprint.runs.push(other);
                }
            }
        }
        fingerprint.runs.push(run_id);
        tx.set_rerun_reason(run_id, &why)?;
        files
            .fingerprints
            .put(tx, &fingerprint, &[&files.sources])?;
        Ok(fingerprint)
    })?;
    permit.update(|run| run.rerun_reason = Some(why));
    Ok(fingerprint)
}

/// Checks the key again for a run that goes on after it was parked, perhaps in a process with other variables or
/// definitions.
pub fn resume(permit: &Permit, context: &Object, made: &Artifacts) -> Result<()> {
    let Some(mut start) = permit.record().checkpoint::<WorkStart>(WORK_START)? else {
        return Ok(());
    };
    let (key, _) = key_inputs_of(permit, context, made).key(permit.stop())?;
    if let Some(difference) = key.difference_from(&start.key) {
        start.flaw = Some(format!("{difference} during its last run"));
        permit.record().set_checkpoint(WORK_START, &start);
    }
    Ok(())
}

/// The artifacts of a tool whose work leaves nothing that can be compared: a digest of the run's id.
fn artifacts_of_run(run_id: Option<RunId>, calls: &Artifacts) -> FreshnessInfo {
    FreshnessInfo {
        digest: Some(text::digest(&json!([run_id, calls.digest()]).to_string())),
        ..FreshnessInfo::default()
    }
}

fn key_inputs_of<'a>(
    permit: &'a Permit,
    context: &'a Object,
    made: &'a Artifacts,
) -> KeyInputs<'a> {
    KeyInputs {
        workspace: permit.workspace(),
        origin: permit.origin(),
        catalog: &permit.tree().catalog,
        tool: permit.tool(),
        input: permit.input(),
        variables: permit.variables(),
        context,
        made,
        is_sandboxed: permit.sandbox().is_some(),
    }
}
