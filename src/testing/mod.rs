//! Runs the tests of `tests.d/` through the pipeline, each in a state of its own, and writes new ones from past runs.

mod check;
mod finding;
mod outcome;
mod record;
mod scratch;
mod start;
mod unused;

use std::path::Path;
use std::time::Instant;

pub use finding::{Mismatch, ReportedFinding};
pub use record::record;
pub use scratch::Fixture;
use serde::Serialize;

use crate::domain::{Problem, Severity};
use crate::error::{Code, Error, Result};
use crate::pipeline::TestExecutor;
use crate::stop::Stop;
use crate::workspace::read::TestReading;
use crate::workspace::test_case::{FOLDER, Test};
use crate::workspace::{KnownNames, TestFiles};
use crate::yaml::YamlPlace;
use finding::TestFinding;
use outcome::TestOutcome;

/// A test with its name, or a file that holds none.
pub struct Case<'a> {
    /// The file's path below `tests.d`, without its ending.
    stem: &'a str,
    name: String,
    source: Result<&'a TestReading, &'a Problem>,
}

#[derive(Serialize)]
pub struct TestResult {
    pub name: String,
    pub file: String,
    pub passed: bool,
    pub duration_seconds: f64,
    /// Any error among them fails the test.
    pub findings: Vec<ReportedFinding>,
}

/// The cases of these files, sorted by file.
pub fn cases(files: &TestFiles) -> Vec<Case<'_>> {
    let mut cases = Vec::new();
    for readings in files
        .readings
        .chunk_by(|one, next| one.document.file == next.document.file)
    {
        for (index, reading) in readings.iter().enumerate() {
            let stem = stem_of(&reading.document.file);
            let name = match &reading.name {
                Some(name) => format!("{stem}: {name}"),
                None if readings.len() > 1 => format!("{stem} #{}", index + 1),
                None => stem.to_owned(),
            };
            cases.push(Case {
                stem,
                name,
                source: Ok(reading),
            });
        }
    }
    for problem in &files.problems {
        let stem = stem_of(&problem.file);
        cases.push(Case {
            stem,
            name: stem.to_owned(),
            source: Err(problem),
        });
    }
    cases.sort_by_key(|case| case.stem);
    cases
}

fn stem_of(file: &str) -> &str {
    let below = match file.split_once(&format!("{FOLDER}/")) {
        Some((_, below)) => below,
        None => file,
    };
    match below.rsplit_once('.') {
        Some((stem, _)) => stem,
        None => below,
    }
}

impl Case<'_> {
    /// The words that pick this case on the command line: its file, a folder above that, its name, or what it tests.
    pub fn selectors(&self) -> Vec<&str> {
        let mut selectors = Vec::new();
        for path in [self.stem, self.file()] {
            selectors.extend(Path::new(path).ancestors().filter_map(Path::to_str));
        }
        selectors.retain(|path| !path.is_empty());
        selectors.push(&self.name);
        if let Ok(reading) = self.source {
            selectors.extend(reading.name.as_deref());
            if let Some(subject) = reading.test.as_ref().and_then(Test::subject) {
                selectors.push(subject.as_str());
            }
        }
        selectors
    }

    fn file(&self) -> &str {
        match self.source {
            Ok(reading) => &reading.document.file,
            Err(problem) => &problem.file,
        }
    }

    pub fn run(&self, fixture: &Fixture, stop: &Stop) -> TestResult {
        let start = Instant::now();
        let mut findings: Vec<ReportedFinding> = Vec::new();
        match self.source {
            Err(problem) => findings.push(problem.into()),
            Ok(reading) => {
                findings.extend(reading.problems.iter().map(ReportedFinding::from));
                if let Some(test) = &reading.test {
                    for finding in findings_of(test, fixture, stop) {
                        findings.push(finding.locate_in(reading));
                    }
                }
            }
        }
        TestResult {
            name: self.name.clone(),
            file: self.file().to_owned(),
            passed: !findings.iter().any(|finding| finding.problem.is_error()),
            duration_seconds: (start.elapsed().as_secs_f64() * 1e3).round() / 1e3,
            findings,
        }
    }
}

/// The tests that a workspace has, or those that come with its built-ins, with their names checked.
pub fn load(fixture: &Fixture, are_built_in: bool) -> TestFiles {
    let known: KnownNames = fixture.definitions.known();
    let mut files = if are_built_in {
        TestFiles::built_in(&known)
    } else {
        fixture.definitions.tests(&|_| true)
    };
    files.check_names(&known);
    files
}

fn findings_of(test: &Test, fixture: &Fixture, stop: &Stop) -> Vec<TestFinding> {
    match run_test(test, fixture, stop) {
        Ok(outcome) => check::findings(test, &outcome),
        Err(error) => vec![TestFinding::new(
            YamlPlace::default(),
            Severity::Error,
            error,
        )],
    }
}

fn run_test(test: &Test, fixture: &Fixture, stop: &Stop) -> Result<TestOutcome> {
    let scratch = fixture.scratch(test)?;
    let executor = TestExecutor::new(test);
    let stop = stop.with_timeout(Some(test.timeout));
    let roots = start::run(test, &scratch, &executor, &stop)?;
    stop.check().map_err(|error| match error.code {
        Code::TimedOut => {
            Error::failed(format!("the test {error}")).hint("give it a longer `timeout`")
        }
        _ => error,
    })?;
    TestOutcome::gather(test, &scratch.session, roots, executor.into_observations())
}
