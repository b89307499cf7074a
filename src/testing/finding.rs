//! What a test found wrong, before and after its line in the test's file is looked up.

use serde::Serialize;
use serde_json::Value;

use crate::domain::{Problem, Severity};
use crate::error::Error;
use crate::workspace::read::TestReading;
use crate::yaml::YamlPlace;

pub struct TestFinding {
    place: YamlPlace,
    pub severity: Severity,
    pub error: Error,
    difference: Option<Mismatch>,
    pub mock: Option<String>,
}

#[derive(Serialize)]
pub struct ReportedFinding {
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(flatten)]
    pub difference: Option<Mismatch>,
    /// The line to add under `mocks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mock: Option<String>,
}

#[derive(Serialize)]
pub struct Mismatch {
    pub expected: Value,
    pub got: Value,
}

impl TestFinding {
    pub fn new(place: YamlPlace, severity: Severity, error: Error) -> Self {
        Self {
            place,
            severity,
            error,
            difference: None,
            mock: None,
        }
    }

    pub fn mismatch(place: YamlPlace, message: String, expected: Value, got: Value) -> Self {
        Self {
            difference: Some(Mismatch { expected, got }),
            ..Self::new(place, Severity::Error, Error::failed(message))
        }
    }

    pub fn locate_in(self, reading: &TestReading) -> ReportedFinding {
        ReportedFinding {
            problem: reading.problem(&self.place, self.severity, self.error),
            difference: self.difference,
            mock: self.mock,
        }
    }
}

impl From<&Problem> for ReportedFinding {
    fn from(problem: &Problem) -> Self {
        Self {
            problem: problem.clone(),
            difference: None,
            mock: None,
        }
    }
}
