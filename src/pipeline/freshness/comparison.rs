//! Compares what a run would be given, and the files as they are, with the tool's last success.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::key::CacheKey;
use super::key_inputs::KeyInputs;
use super::snapshot::{FileRole, FingerprintStore, Snapshot, Summary};
use crate::domain::{FingerprintRef, FreshnessInfo, RunId, Sealed};
use crate::error::Result;
use crate::events::glob::File;
use crate::mask::Mask;
use crate::pipeline::sources::{ToolGlobs, find_all};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::Store;

/// What is remembered of a tool's latest run that did its work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The id of that run, after those of any others that had not ended when it began.
    pub runs: Vec<RunId>,
    /// A digest of the names of the sources whose inode alone changed during the last run that completed.
    pub touched: String,
    /// That run's success, or why the next run must happen.
    pub success: Result<Success, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Success {
    pub key: CacheKey,
    #[serde(rename = "footprint")]
    pub tool_globs: Sealed,
    pub sources: Summary,
    pub outputs: Summary,
    /// The digest of the run's artifacts, as its caller was given it.
    pub made: String,
    /// Identifies this success, so that a caller can check that it is still the latest.
    #[serde(rename = "receipt")]
    pub fingerprint_ref: FingerprintRef,
    /// The same for the calls that the run's work made. Skipping the tool would skip their checks, so they are checked
    /// with it.
    pub calls: BTreeSet<FingerprintRef>,
    /// The run's standard input was an open pipe, and it neither read nor waited for that.
    pub ignores_input: bool,
}

impl Success {
    pub fn freshness_info(&self) -> FreshnessInfo {
        let mut fingerprint_refs = self.calls.clone();
        fingerprint_refs.insert(self.fingerprint_ref.clone());
        FreshnessInfo {
            digest: Some(self.made.clone()),
            fingerprint_refs,
        }
    }
}

/// A tool's files as they are now.
pub struct CurrentFiles<'a> {
    pub fingerprints: FingerprintStore<'a>,
    pub tool_globs: ToolGlobs,
    pub source_files: Vec<File>,
    pub sources: Snapshot,
    /// Sources that match no file are more likely mistyped than unchanged.
    lacks_sources: bool,
}

/// Called for each tool whose files are as it left them, with its success and its outputs.
pub type OnUnchanged<'a> = &'a mut dyn FnMut(&CurrentFiles, &Success, &Snapshot) -> Result<()>;

impl<'a> CurrentFiles<'a> {
    pub fn new(
        fingerprints: FingerprintStore<'a>,
        tool_globs: ToolGlobs,
        before: Option<&Summary>,
    ) -> Result<Self> {
        let mut source_files = find_all(
            &tool_globs.source_glob(fingerprints.workspace)?,
            fingerprints.stop,
        )
        .map_err(|error| error.within("sources"))?
        .files;
        let has_file = source_files.iter().any(|file| file.state.is_file());
        source_files.extend(tool_globs.script_files());
        Ok(Self {
            sources: fingerprints.snapshot(FileRole::Sources, &source_files, before)?,
            lacks_sources: !tool_globs.sources.is_empty() && !has_file,
            fingerprints,
            tool_globs,
            source_files,
        })
    }

    /// A snapshot of the outputs, and the globs of `generates` that match nothing.
    pub fn outputs(&self, before: Option<&Summary>) -> Result<(Snapshot, Vec<String>)> {
        let glob = self.tool_globs.output_glob(self.fingerprints.workspace)?;
        let found =
            find_all(&glob, self.fingerprints.stop).map_err(|error| error.within("generates"))?;
        let outputs = self
            .fingerprints
            .snapshot(FileRole::Outputs, &found.files, before)?;
        Ok((outputs, found.unmatched))
    }

    /// What has changed in the files since `success`, in words.
    fn change_since(&self, success: &Success, on_unchanged: OnUnchanged) -> Result<Option<String>> {
        if let Some(why) = self.sources.changed_since(&success.sources) {
            return Ok(Some(why));
        }
        let (outputs, unmatched) = match self.outputs(Some(&success.outputs)) {
            Ok(found) => found,
            // Outputs that cannot be looked at are a reason to run, and no error.
            Err(error) => return Ok(Some(error.message)),
        };
        if let Some(why) = outputs.changed_since(&success.outputs) {
            return Ok(Some(why));
        }
        if let Some(glob) = unmatched.first() {
            return Ok(Some(format!("`{glob}` in `generates` matches nothing")));
        }
        if self.lacks_sources {
            return Ok(Some("its `sources` match no file".into()));
        }
        on_unchanged(self, success, &outputs)?;
        Ok(None)
    }

    /// Notes the files' new times, so that they need not be read again, and that the fingerprint is still in use.
    pub fn refresh(&self, success: &Success, outputs: &Snapshot) -> Result<()> {
        let is_as_noted =
            success.sources == self.sources.summary && success.outputs == outputs.summary;
        if is_as_noted && self.fingerprints.was_used_today()? {
            return Ok(());
        }
        self.fingerprints.store.write(Durability::Normal, |tx| {
            // Another run may have begun meanwhile.
            if let Some(mut fingerprint) = self.fingerprints.fingerprint::<Fingerprint>()?
                && let Ok(latest) = &mut fingerprint.success
                && latest.fingerprint_ref == success.fingerprint_ref
            {
                latest.sources = self.sources.summary.clone();
                latest.outputs = outputs.summary.clone();
                self.fingerprints
                    .put(tx, &fingerprint, &[&self.sources, outputs])?;
            }
            Ok(())
        })
    }
}

pub enum FreshnessVerdict<'a> {
    Fresh(&'a Success),
    Stale(String),
}

pub struct Comparison<'a> {
    pub key: CacheKey,
    pub own: CurrentFiles<'a>,
    last: Option<Fingerprint>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        inputs: &KeyInputs<'a>,
        store: &'a Store,
        mask: &'a Mask,
        stop: &'a Stop,
    ) -> Result<Self> {
        let workspace = inputs.workspace;
        let (key, scripts) = inputs.key(stop)?;
        let mut tool_globs = ToolGlobs::of(workspace, inputs.tool, inputs.variables)?;
        tool_globs.scripts = scripts;
        // A glob that can never be used fails the run before its work.
        tool_globs.output_glob(workspace)?;
        let fingerprints =
            FingerprintStore::new(workspace, store, mask, &inputs.tool.name, &tool_globs, stop)?;
        let last = fingerprints.fingerprint::<Fingerprint>()?;
        let success = last.as_ref().and_then(|last| last.success.as_ref().ok());
        let own = CurrentFiles::new(
            fingerprints,
            tool_globs,
            success.map(|success| &success.sources),
        )?;
        Ok(Self { key, own, last })
    }

    pub fn last_success(&self) -> Option<&Success> {
        self.last.as_ref()?.success.as_ref().ok()
    }

    /// Takes the parts of the key that only a run can work out to be as they were at the last success.
    pub fn assume_the_rest(&mut self) {
        if let Some(Ok(success)) = self.last.as_ref().map(|last| &last.success) {
            self.key.complete_from(&success.key);
        }
    }

    /// Decides whether the tool is up to date. An `objection` is a reason to run that is known already.
    pub fn verdict(
        &self,
        objection: Option<String>,
        on_unchanged: OnUnchanged,
    ) -> Result<FreshnessVerdict<'_>> {
        let success = match (objection, self.last.as_ref().map(|last| &last.success)) {
            (Some(why), _) => return Ok(FreshnessVerdict::Stale(why)),
            (None, None) => {
                return Ok(FreshnessVerdict::Stale(
                    "no earlier success is known".into(),
                ));
            }
            (None, Some(Err(why))) => return Ok(FreshnessVerdict::Stale(why.clone())),
            (None, Some(Ok(success))) => success,
        };

        if let Some(why) = self.key.difference_from(&success.key) {
            return Ok(FreshnessVerdict::Stale(why));
        }
        if let Some(why) = self.own.change_since(success, on_unchanged)? {
            return Ok(FreshnessVerdict::Stale(why));
        }
        for call in &success.calls {
            // A fault in a call's files is for that call to report.
            let change = self.change_of_call(call, on_unchanged);
            if let Some(why) = change.unwrap_or_else(|error| Some(error.message)) {
                return Ok(FreshnessVerdict::Stale(why));
            }
        }
        Ok(FreshnessVerdict::Fresh(success))
    }

    /// Why a call of the last success would have to run again. The caller's key covers what the call would be given, so
    /// only its fingerprint and its files are left to check.
    fn change_of_call(
        &self,
        call: &FingerprintRef,
        on_unchanged: OnUnchanged,
    ) -> Result<Option<String>> {
        let tool = &call.tool;
        let Some(slot) = &call.slot else {
            return Ok(Some(format!("{tool} may have work to do")));
        };
        let fingerprints = self.own.fingerprints.of_call(tool, slot);
        let success = match fingerprints
            .fingerprint::<Fingerprint>()?
            .map(|latest| latest.success)
        {
            Some(Ok(success)) if success.fingerprint_ref == *call => success,
            _ => return Ok(Some(format!("{tool} has run since"))),
        };
        let tool_globs = fingerprints.mask.unseal(&success.tool_globs)?;
        let files = CurrentFiles::new(fingerprints, tool_globs, Some(&success.sources))?;
        files.change_since(&success, on_unchanged)
    }
}
