//! Compares what came of a test with what it expects.

use serde_json::{Value, json};

use super::observed::{Observed, Seen};
use super::{Difference, Remark};
use crate::domain::{Name, Object, Severity, Status, Word, plain_text, suggest};
use crate::error::Error;
use crate::workspace::read::TestReading;
use crate::workspace::test_case::{
    Aspect, Aspects, ExpectedCall, MockAction, Test, ToolMention, pattern,
};
use crate::yaml::{self, YamlPlace};

/// One change to a long workflow can make every call differ.
const MOST_FINDINGS: usize = 20;

pub struct Finding {
    place: YamlPlace,
    pub severity: Severity,
    pub error: Error,
    difference: Option<Difference>,
    mock: Option<String>,
}

impl Finding {
    pub fn new(place: YamlPlace, severity: Severity, error: Error) -> Self {
        Self {
            place,
            severity,
            error,
            difference: None,
            mock: None,
        }
    }

    fn differs(place: YamlPlace, message: String, expected: Value, got: Value) -> Self {
        let difference = Some(Difference { expected, got });
        Self {
            difference,
            ..Self::new(place, Severity::Error, Error::failed(message))
        }
    }

    pub fn placed(self, reading: &TestReading) -> Remark {
        let problem = reading.problem(&self.place, self.severity, self.error);
        Remark {
            problem,
            difference: self.difference,
            mock: self.mock,
        }
    }
}

struct Judge<'a> {
    test: &'a Test,
    observed: &'a Observed,
    findings: Vec<Finding>,
}

pub fn judge(test: &Test, observed: &Observed) -> Vec<Finding> {
    let mut judge = Judge {
        test,
        observed,
        findings: Vec::new(),
    };
    if observed.account.faults.is_empty() {
        judge.check_roots();
        judge.check_calls();
        judge.check_leavings();
    } else {
        judge.tell_faults();
    }
    judge.findings.truncate(MOST_FINDINGS);
    judge.warn_of_unused();
    judge.findings
}

fn expect() -> YamlPlace {
    YamlPlace::default().key("expect")
}

impl<'a> Judge<'a> {
    /// The run was stopped, so of all else only the prompts say something.
    fn tell_faults(&mut self) {
        for fault in &self.observed.account.faults {
            let mock = fault
                .mock
                .as_ref()
                .map(|(name, mock)| format!("{name}: {}", yaml::to_line(mock)));
            let finding = Finding::new(fault.place.clone(), Severity::Error, fault.error.clone());
            self.findings.push(Finding { mock, ..finding });
        }
        if let Some(root) = self.observed.runs.first() {
            let mut prompts = self.test.expect.own.clone();
            prompts.retain(|aspect, _| {
                matches!(aspect, Aspect::SystemPrompt | Aspect::Prompt)
                    && root.aspects.contains_key(aspect)
            });
            self.compare(&prompts, root, &expect());
        }
    }

    fn check_roots(&mut self) {
        let mut roots: Vec<&Seen> = self
            .observed
            .runs
            .iter()
            .filter(|seen| seen.is_root)
            .collect();
        if !self.test.is_of_triggers() {
            return roots
                .iter()
                .for_each(|root| self.check_root(&self.test.expect.own, root, &expect()));
        }
        let (wanted, got) = (
            &self.test.expect.runs,
            roots.iter().map(|it| it.callee.name.as_str()).collect(),
        );
        let (mut expected, mut got): (Vec<&str>, Vec<&str>) =
            (wanted.iter().map(|it| it.tool.name.as_str()).collect(), got);
        expected.sort_unstable();
        got.sort_unstable();
        if expected != got {
            let message = "the triggers start other tools".into();
            return self.findings.push(Finding::differs(
                expect().key("runs").at_key(),
                message,
                json!(expected),
                json!(got),
            ));
        }
        // Those that say the most choose first.
        let mut wanted: Vec<&ExpectedCall> = wanted.iter().collect();
        wanted.sort_by_key(|call| std::cmp::Reverse(call.aspects.len()));
        for call in wanted {
            let fitting = roots.iter().position(|root| is_match(call, root));
            let index =
                fitting.or_else(|| roots.iter().position(|root| call.tool.names(&root.callee)));
            index.into_iter().for_each(|index| {
                self.check_root(&call.aspects, roots.remove(index), &call.tool.place)
            });
        }
    }

    /// A root must complete, unless the test says or implies otherwise.
    fn check_root(&mut self, wanted: &Aspects, root: &Seen, place: &YamlPlace) {
        let mut wanted = wanted.clone();
        let has_parked = self
            .test
            .expect
            .parked
            .as_ref()
            .is_some_and(|parked| !parked.is_empty());
        let waits = *root.get(Aspect::Status) == json!(Status::AwaitingApproval);
        if wanted.get(&Aspect::Error).is_none_or(Value::is_null)
            && !wanted.contains_key(&Aspect::ExitCode)
        {
            let may_wait = has_parked && (waits || !self.test.is_of_triggers());
            let implied = if may_wait {
                Status::AwaitingApproval
            } else {
                Status::Completed
            };
            wanted.entry(Aspect::Status).or_insert(json!(implied));
        }
        self.compare(&wanted, root, place);
    }

    fn compare(&mut self, wanted: &Aspects, seen: &Seen, place: &YamlPlace) {
        for (aspect, wanted) in wanted
            .iter()
            .filter(|(aspect, wanted)| !holds(**aspect, wanted, seen))
        {
            let (name, got) = (&seen.callee.name, seen.get(*aspect));
            let message = match aspect {
                Aspect::With => format!("the input of {name} differs"),
                _ => format!(
                    "the {} of {name} differs",
                    aspect.as_str().replace('_', " ")
                ),
            };
            let got = if matches!(aspect, Aspect::With | Aspect::Request) {
                like(wanted, got)
            } else {
                got.clone()
            };
            let mut finding = Finding::differs(
                place.key(aspect.as_str()).at_key(),
                message,
                wanted.clone(),
                got,
            );
            if *aspect == Aspect::Status {
                let error = seen.get(Aspect::Error).as_str();
                let waits = *seen.get(Aspect::Status) == json!(Status::AwaitingApproval);
                let why = error.or(seen.hint.as_deref().filter(|_| !waits));
                finding
                    .error
                    .message
                    .extend(why.map(|why| format!(": {why}")));
                finding.error.hint = if waits {
                    self.how_to_decide()
                } else {
                    error.and(seen.hint.clone())
                };
                // The rest would only repeat that.
                return self.findings.push(finding);
            }
            self.findings.push(finding);
        }
    }

    fn how_to_decide(&self) -> Option<String> {
        let name = &self
            .observed
            .runs
            .iter()
            .find(|seen| seen.awaits_decision)?
            .callee
            .name;
        Some(format!(
            "add `approve: [{name}]` or `deny: [{name}]`, or expect `parked: [{name}]`"
        ))
    }

    fn check_calls(&mut self) {
        let (wanted, all) = (&self.test.expect, &self.observed.runs);
        let calls = || all.iter().filter(|seen| !seen.is_root);
        if let Some(list) = &wanted.calls {
            let counts =
                |seen: &&Seen| seen.has_effect || list.iter().any(|call| is_about(call, seen));
            self.check_list(
                "calls",
                "the calls differ",
                list,
                &calls().filter(counts).collect::<Vec<_>>(),
            );
        }
        if let Some(list) = &wanted.parked {
            let parked: Vec<&Seen> = all.iter().filter(|seen| seen.awaits_decision).collect();
            self.check_list("parked", "other calls wait for approval", list, &parked);
        }
        let mut rest: Vec<&Seen> = calls().collect();
        for call in &wanted.called {
            let about = |seen: &&Seen| is_about(call, seen);
            if let Some(index) = rest
                .iter()
                .position(|seen| about(seen) && is_match(call, seen))
            {
                rest.drain(..=index);
            } else if let Some(nearest) = rest.iter().copied().find(about) {
                self.compare(&call.aspects, nearest, &call.tool.place);
            } else {
                let when = if calls().any(|seen| about(&seen)) {
                    " at that point"
                } else {
                    ""
                };
                let message = format!("{} was not called{when}", call.tool.name);
                let (expected, got) = (
                    names_of(&wanted.called),
                    calls().map(|seen| json!(seen.callee.name)).collect(),
                );
                self.findings.push(Finding::differs(
                    call.tool.place.clone(),
                    message,
                    expected,
                    got,
                ));
            }
        }
        for call in &wanted.never {
            if let Some(seen) = all
                .iter()
                .find(|seen| is_about(call, seen) && is_match(call, seen))
            {
                let message = format!("{} was called, and must not be", seen.callee.name);
                let got = json!({"tool": seen.callee.name, "with": seen.get(Aspect::With)});
                self.findings.push(Finding::differs(
                    call.tool.place.clone(),
                    message,
                    json!("no such call"),
                    got,
                ));
            }
        }
    }

    fn check_list(&mut self, key: &str, message: &str, wanted: &[ExpectedCall], got: &[&Seen]) {
        if wanted.len() == got.len()
            && wanted
                .iter()
                .zip(got)
                .all(|(call, seen)| call.tool.names(&seen.callee))
        {
            return wanted
                .iter()
                .zip(got)
                .for_each(|(call, seen)| self.compare(&call.aspects, seen, &call.tool.place));
        }
        let as_written = |seen: &&Seen| {
            let written = wanted.iter().find(|call| call.tool.names(&seen.callee));
            json!(written.map_or(&seen.callee.name, |call| &call.tool.name))
        };
        let (place, got) = (
            expect().key(key).at_key(),
            got.iter().map(as_written).collect(),
        );
        self.findings.push(Finding::differs(
            place,
            message.into(),
            names_of(wanted),
            got,
        ));
    }

    /// The notes and files that the run has left.
    fn check_leavings(&mut self) {
        let Observed { notes, files, .. } = self.observed;
        if let Some(wanted) = &self.test.expect.notes {
            let shown = |(index, note): (usize, &Value)| match wanted.get(index).or(wanted.get(0)) {
                Some(wanted @ Value::Object(fields)) if !pattern::is_test(fields) => {
                    like(wanted, note)
                }
                _ if wanted.is_array() => note["content"].clone(),
                _ => note.clone(),
            };
            let got = notes
                .as_array()
                .into_iter()
                .flatten()
                .enumerate()
                .map(shown)
                .collect();
            if !pattern::fits(wanted, &got) {
                let place = expect().key("notes").at_key();
                self.findings.push(Finding::differs(
                    place,
                    "the notes differ".into(),
                    wanted.clone(),
                    got,
                ));
            }
        }
        for (path, wanted) in self
            .test
            .expect
            .files
            .iter()
            .filter(|(path, it)| !pattern::fits(it, &files[*path]))
        {
            let (place, message) = (
                expect().key("files").key(path).at_key(),
                format!("the file {path} differs"),
            );
            self.findings.push(Finding::differs(
                place,
                message,
                wanted.clone(),
                files[path].clone(),
            ));
        }
    }

    fn warn_of_unused(&mut self) {
        let (
            test,
            Observed {
                account,
                tools,
                runs,
                ..
            },
        ) = (self.test, self.observed);
        let mut warn = |mention: &ToolMention, error| {
            self.findings.push(Finding::new(
                mention.place.clone(),
                Severity::Warning,
                error,
            ));
        };
        for (index, mock) in test.mocks.iter().enumerate() {
            let (name, was_called) = (
                &mock.tool.name,
                runs.iter().any(|seen| mock.tool.names(&seen.callee)),
            );
            match (account.used.get(&index), &mock.act) {
                (None, _) => {
                    let ids = tools
                        .iter()
                        .filter_map(|tool| tool.as_str().rsplit('.').next());
                    let meant = suggest::did_you_mean(
                        name.as_str(),
                        tools.iter().map(Name::as_str).chain(ids),
                    );
                    let meant = meant.filter(|_| !was_called);
                    // After a fault the run did not get as far as it would have.
                    if account.faults.is_empty() || meant.is_some() {
                        let error = Error::failed(format!("this mock of {name} was never used"));
                        warn(&mock.tool, error.hint(meant.unwrap_or("remove it".into())));
                    }
                }
                (Some(given), MockAction::Converse { replies, .. })
                    if *given < replies.len() && account.faults.is_empty() =>
                {
                    let error = Error::failed(format!(
                        "{name} took only {given} of its {} replies",
                        replies.len()
                    ));
                    warn(&mock.tool, error.hint("remove the rest"));
                }
                _ => {}
            }
        }
        for decided in test
            .approve
            .iter()
            .chain(&test.deny)
            .filter(|_| account.faults.is_empty())
        {
            if !account.asked.iter().any(|callee| decided.names(callee)) {
                warn(
                    decided,
                    Error::failed(format!("{} never asked for approval", decided.name)),
                );
            }
        }
    }
}

/// A call that the gate held back was not made, unless the test asks how it ended.
fn is_about(call: &ExpectedCall, seen: &Seen) -> bool {
    let asks_how =
        call.aspects.contains_key(&Aspect::Status) || call.aspects.contains_key(&Aspect::Error);
    call.tool.names(&seen.callee) && (seen.has_started || asks_how)
}

fn is_match(call: &ExpectedCall, seen: &Seen) -> bool {
    call.tool.names(&seen.callee)
        && call
            .aspects
            .iter()
            .all(|(aspect, wanted)| holds(*aspect, wanted, seen))
}

fn holds(aspect: Aspect, wanted: &Value, seen: &Seen) -> bool {
    let got = seen.get(aspect);
    match (aspect, wanted) {
        // What was never made must not pass for lacking something.
        (Aspect::Prompt | Aspect::Card | Aspect::Command, Value::Object(_)) if got.is_null() => {
            false
        }
        (Aspect::SystemPrompt, Value::Object(_)) if seen.get(Aspect::Prompt).is_null() => false,
        (Aspect::With | Aspect::Request, _) => pattern::fits(wanted, &like(wanted, got)),
        (Aspect::Error, Value::String(_) | Value::Number(_)) => {
            pattern::contains(&plain_text(wanted).into(), got)
        }
        _ => pattern::fits(wanted, got),
    }
}

/// Of a map, only the keys that the test asks about.
fn like(wanted: &Value, got: &Value) -> Value {
    let (Value::Object(wanted), Value::Object(got)) = (wanted, got) else {
        return got.clone();
    };
    let entry = |key: &String| (key.clone(), got.get(key).cloned().unwrap_or_default());
    wanted.keys().map(entry).collect::<Object>().into()
}

fn names_of(calls: &[ExpectedCall]) -> Value {
    calls.iter().map(|call| json!(call.tool.name)).collect()
}
