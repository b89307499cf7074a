//! Warnings about the mocks and decisions of a test that its runs never needed.

use std::collections::BTreeSet;

use super::finding::TestFinding;
use super::outcome::TestOutcome;
use crate::domain::{Severity, suggest};
use crate::error::Error;
use crate::workspace::test_case::{Callee, Mock, MockAction, Test, ToolMention};

/// A recorded test can have thousands of mocks, and each warning's line costs a reading of the file.
const MOST_WARNINGS: usize = 20;

pub fn warnings(test: &Test, outcome: &TestOutcome) -> Vec<TestFinding> {
    // After a fault the run did not get as far as it would have, so much goes unused.
    let was_stopped = !outcome.executor.faults.is_empty();
    let callees = distinct_callees(outcome);
    let mut warnings = Vec::new();

    for (index, mock) in test.mocks.iter().enumerate() {
        let name = &mock.tool.name;
        let Some(taken) = outcome.executor.used.get(&index) else {
            let suggestion = suggest_name(mock, &callees);
            if !was_stopped || suggestion.is_some() {
                let error = Error::failed(format!("this mock of {name} was never used"));
                warnings.push(warning(
                    &mock.tool,
                    error.hint(suggestion.unwrap_or("remove it".into())),
                ));
            }
            continue;
        };
        if let MockAction::Converse { replies, .. } = &mock.act
            && *taken < replies.len()
            && !was_stopped
        {
            let error = Error::failed(format!(
                "{name} took only {taken} of its {} replies",
                replies.len()
            ));
            warnings.push(warning(&mock.tool, error.hint("remove the rest")));
        }
    }

    for decided in test.approve.iter().chain(&test.deny) {
        let was_asked = outcome
            .executor
            .asked
            .iter()
            .any(|callee| decided.names(callee));
        if !was_asked && !was_stopped {
            let error = Error::failed(format!("{} never asked for approval", decided.name));
            warnings.push(warning(decided, error));
        }
    }
    warnings.truncate(MOST_WARNINGS);
    warnings
}

fn warning(mention: &ToolMention, error: Error) -> TestFinding {
    TestFinding::new(mention.place.clone(), Severity::Warning, error)
}

fn distinct_callees(outcome: &TestOutcome) -> Vec<&Callee> {
    let mut known = BTreeSet::new();
    let mut callees = Vec::new();
    for run in &outcome.runs {
        if known.insert((&run.callee.name, &run.callee.step_of)) {
            callees.push(&run.callee);
        }
    }
    callees
}

/// For a mock whose tool was never called: the called tool or step that it may have meant.
fn suggest_name(mock: &Mock, callees: &[&Callee]) -> Option<String> {
    if callees.iter().any(|callee| mock.tool.names(callee)) {
        return None;
    }
    let names = callees.iter().map(|callee| callee.name.as_str());
    let step_ids = names.clone().filter_map(|name| name.rsplit('.').next());
    suggest::did_you_mean(mock.tool.name.as_str(), names.chain(step_ids))
}
