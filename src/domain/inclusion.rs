//! What `include` brings into a workspace from elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Approval, EnvEntries, Name, Object, Risk};

/// One item of `include`, as written.
#[derive(Debug, Clone)]
pub struct Include {
    pub path: String,
    pub namespace: Option<Name>,
}

/// Where an included tool comes from, and what the `tools.yaml` of the folders on the way give it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inclusion {
    /// The folder in which the tool runs, and from which its relative paths start. The paths in this struct are
    /// relative to the workspace's root.
    pub folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_file: Option<String>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub vars: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dotenv: Vec<String>,
    #[serde(skip_serializing_if = "EnvEntries::is_empty")]
    pub env: EnvEntries,
    /// The folder's own defaults. They can make the workspace's stricter, but never laxer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub approval_defaults: BTreeMap<Risk, Approval>,
}
