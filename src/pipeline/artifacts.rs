//! Digests of what a run's calls built. By these a tool notices that a dependency was rebuilt, or that a step has work
//! to do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::domain::{FingerprintRef, Name, Run};
use crate::text;

/// The sum of some calls' `Run::made`. The order of the calls makes no difference.
#[derive(Default, Serialize, Deserialize)]
pub struct Artifacts {
    by_tool: BTreeMap<Name, BTreeSet<String>>,
    /// The fingerprints that the calls' results rest on.
    #[serde(rename = "receipts")]
    pub fingerprint_refs: BTreeSet<FingerprintRef>,
}

impl Artifacts {
    pub fn add(&mut self, call: &Run) {
        if let Some(made) = &call.made {
            self.add_digest(&call.tool_name, made.digest.clone());
            self.fingerprint_refs
                .extend(made.fingerprint_refs.iter().cloned());
        }
    }

    /// Adds a run whose work cannot be verified. Its digest is unique, so whatever depends on it runs again.
    pub fn add_unverified(&mut self, run: &Run) {
        self.add_digest(&run.tool_name, Some(run.run_id.to_string()));
        self.add_without_fingerprint(run);
    }

    /// Adds a run that has no fingerprint, and so must be repeated to find out whether it has work to do.
    pub fn add_without_fingerprint(&mut self, run: &Run) {
        self.fingerprint_refs.insert(FingerprintRef {
            tool: run.tool_name.clone(),
            run_id: run.run_id,
            slot: None,
        });
    }

    pub fn add_digest(&mut self, tool: &Name, digest: Option<String>) {
        if let Some(digest) = digest {
            self.by_tool.entry(tool.clone()).or_default().insert(digest);
        }
    }

    pub fn by_tool(&self) -> &BTreeMap<Name, BTreeSet<String>> {
        &self.by_tool
    }

    /// One digest of all the calls' digests. A tool with no files of its own passes this on to its caller.
    pub fn digest(&self) -> Option<String> {
        (!self.by_tool.is_empty()).then(|| text::digest(&json!(self.by_tool).to_string()))
    }
}
