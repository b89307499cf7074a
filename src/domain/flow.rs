//! What happens round a tool's own work: what runs before and after it, and what keeps it from running.

use serde::{Deserialize, Serialize};

use super::{NameGlob, Span, Step, Template, words};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flow {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finally: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Lock>,
    /// The globs of the files that the tool reads. One that starts with `!` leaves files out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Template>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub generates: Vec<Template>,
    /// Shell tests that must all pass for the run to be skipped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub up_to_date: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preconditions: Vec<Precondition>,
    /// How long a command has between TERM and KILL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kill_grace: Option<Span>,
    /// The globs by which the tool's steps name other tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub globs: Vec<NameGlob>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub name: Template,
    /// How long to wait for the lock. `None` waits for ever.
    pub wait: Option<Span>,
    pub otherwise: Otherwise,
}

words! {
    /// What a run does when its wait for a lock is over.
    #[derive(Default)]
    pub enum Otherwise {
        #[default]
        Fail = "fail",
        Skip = "skip",
    }
}

/// A shell test that must pass for the run to start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Precondition {
    pub script: String,
    pub message: Option<String>,
}

impl Flow {
    pub fn has_files(&self) -> bool {
        !self.sources.is_empty() || !self.generates.is_empty()
    }

    pub fn has_shell_tests(&self) -> bool {
        !self.up_to_date.is_empty() || !self.preconditions.is_empty()
    }
}
