//! What a run hands to its caller so that the caller can tell whether it is up to date.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Name, RunId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FreshnessInfo {
    /// A digest of the files that the run and its calls made, if any of them names its files.
    pub digest: Option<String>,
    /// The fingerprints of the run and of all the calls below it.
    #[serde(rename = "receipts")]
    pub fingerprint_refs: BTreeSet<FingerprintRef>,
}

/// Names the fingerprint of a run that a caller's result rests on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FingerprintRef {
    pub tool: Name,
    pub run_id: RunId,
    /// The key under which the tool's fingerprint is stored. Without one, only another run can tell whether the work
    /// still stands.
    pub slot: Option<String>,
}
