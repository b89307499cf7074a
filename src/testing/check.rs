//! Compares a test's outcome with what the test expects.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::finding::TestFinding;
use super::outcome::{ObservedRun, TestOutcome};
use super::unused;
use crate::domain::{Object, Severity, Status, Word, plain_text};
use crate::workspace::test_case::{Aspect, Aspects, ExpectedCall, Test, pattern};
use crate::yaml::{self, YamlPlace};

/// One change to a long workflow can make every call differ.
const MOST_FINDINGS: usize = 20;

struct OutcomeChecker<'a> {
    test: &'a Test,
    outcome: &'a TestOutcome,
    findings: Vec<TestFinding>,
}

pub fn findings(test: &Test, outcome: &TestOutcome) -> Vec<TestFinding> {
    let mut checker = OutcomeChecker {
        test,
        outcome,
        findings: Vec::new(),
    };
    if outcome.executor.faults.is_empty() {
        checker.check_roots();
        checker.check_calls();
        checker.check_notes();
        checker.check_files();
    } else {
        checker.report_faults();
    }
    let mut findings = checker.findings;
    findings.truncate(MOST_FINDINGS);
    findings.extend(unused::warnings(test, outcome));
    findings
}

fn expect_section() -> YamlPlace {
    YamlPlace::default().key("expect")
}

impl OutcomeChecker<'_> {
    fn report(&mut self, place: YamlPlace, message: String, expected: Value, got: Value) {
        self.findings
            .push(TestFinding::mismatch(place, message, expected, got));
    }

    /// A fault stops the run, so of the expectations only the prompts can still be checked.
    fn report_faults(&mut self) {
        for fault in &self.outcome.executor.faults {
            let mut finding =
                TestFinding::new(fault.place.clone(), Severity::Error, fault.error.clone());
            if let Some((name, mock)) = &fault.mock {
                finding.mock = Some(format!("{name}: {}", yaml::to_line(mock)));
            }
            self.findings.push(finding);
        }
        if let Some(root) = self.outcome.runs.first() {
            let mut prompts = self.test.expect.own.clone();
            prompts.retain(|aspect, _| {
                matches!(aspect, Aspect::SystemPrompt | Aspect::Prompt)
                    && root.aspects.contains_key(aspect)
            });
            self.compare(&prompts, root, &expect_section());
        }
    }

    fn check_roots(&mut self) {
        let roots: Vec<&ObservedRun> = self.outcome.runs.iter().filter(|run| run.is_root).collect();
        if self.test.is_of_triggers() {
            self.check_triggered_runs(roots);
            return;
        }
        for root in roots {
            self.check_root(&self.test.expect.own, root, &expect_section());
        }
    }

    fn check_triggered_runs(&mut self, mut roots: Vec<&ObservedRun>) {
        let mut wanted: Vec<&ExpectedCall> = self.test.expect.runs.iter().collect();
        let mut expected: Vec<&str> = wanted.iter().map(|call| call.tool.name.as_str()).collect();
        let mut got: Vec<&str> = roots.iter().map(|root| root.callee.name.as_str()).collect();
        expected.sort_unstable();
        got.sort_unstable();
        if expected != got {
            let place = expect_section().key("runs").at_key();
            self.report(
                place,
                "the triggers start other tools".into(),
                json!(expected),
                json!(got),
            );
            return;
        }

        // The most specific expectation chooses first, so that a vaguer one cannot take its run.
        wanted.sort_by_key(|call| Reverse(call.aspects.len()));
        for call in wanted {
            let matching = roots.iter().position(|root| is_match(call, root));
            let same_tool = roots.iter().position(|root| call.tool.names(&root.callee));
            if let Some(index) = matching.or(same_tool) {
                self.check_root(&call.aspects, roots.remove(index), &call.tool.place);
            }
        }
    }

    /// A root must complete, unless the test says or implies otherwise.
    fn check_root(&mut self, wanted: &Aspects, root: &ObservedRun, place: &YamlPlace) {
        let mut wanted = wanted.clone();
        let expects_error = wanted
            .get(&Aspect::Error)
            .is_some_and(|error| !error.is_null());
        if !expects_error && !wanted.contains_key(&Aspect::ExitCode) {
            let expects_parking = self
                .test
                .expect
                .parked
                .as_ref()
                .is_some_and(|calls| !calls.is_empty());
            let implied = if expects_parking && (root.is_parked() || !self.test.is_of_triggers()) {
                Status::AwaitingApproval
            } else {
                Status::Completed
            };
            wanted.entry(Aspect::Status).or_insert(json!(implied));
        }
        self.compare(&wanted, root, place);
    }

    fn compare(&mut self, wanted: &Aspects, run: &ObservedRun, place: &YamlPlace) {
        for (&aspect, wanted) in wanted {
            if holds(aspect, wanted, run) {
                continue;
            }
            let subject = match aspect {
                Aspect::With => "input".to_owned(),
                _ => aspect.as_str().replace('_', " "),
            };
            let got = match aspect {
                Aspect::With | Aspect::Request => only_wanted_keys(wanted, run.get(aspect)),
                _ => run.get(aspect).clone(),
            };
            let place = place.key(aspect.as_str()).at_key();
            let message = format!("the {subject} of {} differs", run.callee.name);
            let mut finding = TestFinding::mismatch(place, message, wanted.clone(), got);
            if aspect == Aspect::Status {
                self.explain_status(&mut finding, run);
                self.findings.push(finding);
                // The other aspects would differ for the same reason.
                return;
            }
            self.findings.push(finding);
        }
    }

    fn explain_status(&self, finding: &mut TestFinding, run: &ObservedRun) {
        if let Some(error) = run.get(Aspect::Error).as_str() {
            finding.error.message += &format!(": {error}");
            finding.error.hint = run.hint.clone();
        } else if let Some(hint) = &run.hint
            && !run.is_parked()
        {
            finding.error.message += &format!(": {hint}");
        }
        if run.is_parked() {
            finding.error.hint = self.how_to_decide();
        }
    }

    fn how_to_decide(&self) -> Option<String> {
        let waiting = self.outcome.runs.iter().find(|run| run.awaits_decision)?;
        let name = &waiting.callee.name;
        Some(format!(
            "add `approve: [{name}]` or `deny: [{name}]`, or expect `parked: [{name}]`"
        ))
    }

    fn check_calls(&mut self) {
        let expect = &self.test.expect;
        let runs = &self.outcome.runs;
        let calls: Vec<&ObservedRun> = runs.iter().filter(|run| !run.is_root).collect();

        if let Some(wanted) = &expect.calls {
            let mut counted = calls.clone();
            counted.retain(|run| run.has_effect || wanted.iter().any(|call| is_about(call, run)));
            self.check_list("calls", "the calls differ", wanted, &counted);
        }
        if let Some(wanted) = &expect.parked {
            let parked: Vec<&ObservedRun> = runs.iter().filter(|run| run.awaits_decision).collect();
            self.check_list("parked", "other calls wait for approval", wanted, &parked);
        }
        self.check_called(&calls);
        for call in &expect.never {
            if let Some(run) = runs
                .iter()
                .find(|run| is_about(call, run) && is_match(call, run))
            {
                let message = format!("{} was called, and must not be", run.callee.name);
                let got = json!({"tool": run.callee.name, "with": run.get(Aspect::With)});
                self.report(call.tool.place.clone(), message, json!("no such call"), got);
            }
        }
    }

    /// The calls under `called` must come in that order, with any others between them.
    fn check_called(&mut self, calls: &[&ObservedRun]) {
        let wanted = &self.test.expect.called;
        let mut rest = calls;
        for call in wanted {
            if let Some(index) = rest
                .iter()
                .position(|run| is_about(call, run) && is_match(call, run))
            {
                rest = &rest[index + 1..];
            } else if let Some(nearest) = rest.iter().find(|run| is_about(call, run)) {
                self.compare(&call.aspects, nearest, &call.tool.place);
            } else {
                let mut message = format!("{} was not called", call.tool.name);
                if calls.iter().any(|run| is_about(call, run)) {
                    message += " at that point";
                }
                let got = calls.iter().map(|run| json!(run.callee.name)).collect();
                self.report(call.tool.place.clone(), message, names_of(wanted), got);
            }
        }
    }

    fn check_list(
        &mut self,
        key: &str,
        message: &str,
        wanted: &[ExpectedCall],
        got: &[&ObservedRun],
    ) {
        let has_same_tools = wanted.len() == got.len()
            && wanted
                .iter()
                .zip(got)
                .all(|(call, run)| call.tool.names(&run.callee));
        if has_same_tools {
            for (call, run) in wanted.iter().zip(got) {
                self.compare(&call.aspects, run, &call.tool.place);
            }
            return;
        }

        // A step is spelt as the test spells it, so that only real differences show.
        let mut names = Vec::new();
        for run in got {
            match wanted.iter().find(|call| call.tool.names(&run.callee)) {
                Some(call) => names.push(&call.tool.name),
                None => names.push(&run.callee.name),
            }
        }
        self.report(
            expect_section().key(key).at_key(),
            message.into(),
            names_of(wanted),
            json!(names),
        );
    }

    fn check_notes(&mut self) {
        let Some(wanted) = &self.test.expect.notes else {
            return;
        };
        let mut got = Vec::new();
        for (index, note) in self
            .outcome
            .notes
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
        {
            got.push(match wanted.get(index).or(wanted.get(0)) {
                Some(wanted @ Value::Object(fields)) if !pattern::is_test(fields) => {
                    only_wanted_keys(wanted, note)
                }
                _ if wanted.is_array() => note["content"].clone(),
                _ => note.clone(),
            });
        }
        let got = Value::Array(got);
        if !pattern::fits(wanted, &got) {
            let place = expect_section().key("notes").at_key();
            self.report(place, "the notes differ".into(), wanted.clone(), got);
        }
    }

    fn check_files(&mut self) {
        for (path, wanted) in &self.test.expect.files {
            let got = &self.outcome.files[path];
            if !pattern::fits(wanted, got) {
                let place = expect_section().key("files").key(path).at_key();
                self.report(
                    place,
                    format!("the file {path} differs"),
                    wanted.clone(),
                    got.clone(),
                );
            }
        }
    }
}

/// A call that the gate held back counts as not made, unless the test asks how it ended.
fn is_about(call: &ExpectedCall, run: &ObservedRun) -> bool {
    let asks_how =
        call.aspects.contains_key(&Aspect::Status) || call.aspects.contains_key(&Aspect::Error);
    call.tool.names(&run.callee) && (run.has_started || asks_how)
}

fn is_match(call: &ExpectedCall, run: &ObservedRun) -> bool {
    call.tool.names(&run.callee)
        && call
            .aspects
            .iter()
            .all(|(aspect, wanted)| holds(*aspect, wanted, run))
}

fn holds(aspect: Aspect, wanted: &Value, run: &ObservedRun) -> bool {
    let got = run.get(aspect);
    match (aspect, wanted) {
        // A text that was never made must not pass a test such as `lacks`.
        (Aspect::Prompt | Aspect::Card | Aspect::Command, Value::Object(_)) if got.is_null() => {
            false
        }
        (Aspect::SystemPrompt, Value::Object(_)) if run.get(Aspect::Prompt).is_null() => false,
        (Aspect::With | Aspect::Request, _) => {
            pattern::fits(wanted, &only_wanted_keys(wanted, got))
        }
        (Aspect::Error, Value::String(_) | Value::Number(_)) => {
            pattern::contains(&plain_text(wanted).into(), got)
        }
        _ => pattern::fits(wanted, got),
    }
}

/// Cuts a map down to the keys that the test asks about. Any other value stays whole.
fn only_wanted_keys(wanted: &Value, got: &Value) -> Value {
    let (Value::Object(wanted), Value::Object(got)) = (wanted, got) else {
        return got.clone();
    };
    let mut kept = Object::new();
    for key in wanted.keys() {
        kept.insert(key.clone(), got.get(key).cloned().unwrap_or_default());
    }
    kept.into()
}

fn names_of(calls: &[ExpectedCall]) -> Value {
    calls.iter().map(|call| json!(call.tool.name)).collect()
}
