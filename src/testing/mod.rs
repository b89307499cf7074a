//! Runs the tests of `tests.d/` through the pipeline, each in a state of its own, and writes new ones from past runs.

mod judge;
mod observed;
mod record;
mod scratch;
mod start;

use std::time::Instant;

pub use record::record;
pub use scratch::Fixture;
use serde::Serialize;
use serde_json::Value;

use crate::domain::{Problem, Severity};
use crate::error::{Error, Result};
use crate::pipeline::TestExecutor;
use crate::stop::Stop;
use crate::workspace::read::TestReading;
use crate::workspace::test_case::{FOLDER, Test};
use crate::workspace::{KnownNames, TestFiles};
use crate::yaml::YamlPlace;
use judge::Finding;
use observed::Observed;

/// A test with its name, or a file that holds none.
pub struct Case<'a> {
    /// The file's path below `tests.d`, without its ending.
    stem: &'a str,
    name: String,
    source: Result<&'a TestReading, &'a Problem>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub name: String,
    pub file: String,
    pub passed: bool,
    pub duration_seconds: f64,
    /// Any error among them fails the test.
    pub findings: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Remark {
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(flatten)]
    pub difference: Option<Difference>,
    /// The line to add under `mocks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mock: Option<String>,
}

#[derive(Serialize)]
pub struct Difference {
    pub expected: Value,
    pub got: Value,
}

/// In the order of the files.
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
    let below = file
        .split_once(&format!("{FOLDER}/"))
        .map_or(file, |(_, below)| below);
    below.rsplit_once('.').map_or(below, |(stem, _)| stem)
}

impl Case<'_> {
    /// What picks it on the command line: its file, a folder above that, its name, or what it tests.
    pub fn handles(&self) -> Vec<&str> {
        let reading = self.source.ok();
        let subject = reading
            .and_then(|it| it.test.as_ref()?.subject())
            .map(|name| name.as_str());
        let paths = [self.stem, self.file()].map(|path| std::path::Path::new(path).ancestors());
        let paths = paths
            .into_iter()
            .flatten()
            .filter_map(|path| path.to_str())
            .filter(|path| !path.is_empty());
        paths
            .chain([self.name.as_str()])
            .chain(reading.and_then(|it| it.name.as_deref()))
            .chain(subject)
            .collect()
    }

    fn file(&self) -> &str {
        self.source
            .map_or_else(|problem| &problem.file, |reading| &reading.document.file)
    }

    pub fn run(&self, fixture: &Fixture, stop: &Stop) -> Verdict {
        let (start, plain) = (Instant::now(), |it: &Problem| Remark {
            problem: it.clone(),
            difference: None,
            mock: None,
        });
        let findings: Vec<Remark> = match self.source {
            Err(problem) => vec![plain(problem)],
            Ok(reading) => {
                let found = reading
                    .test
                    .iter()
                    .flat_map(|test| findings_of(test, fixture, stop));
                reading
                    .problems
                    .iter()
                    .map(plain)
                    .chain(found.map(|finding| finding.placed(reading)))
                    .collect()
            }
        };
        Verdict {
            name: self.name.clone(),
            file: self.file().to_owned(),
            passed: !findings.iter().any(|remark| remark.problem.is_error()),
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
        fixture.definitions.tests()
    };
    files.check_names(&known);
    files
}

fn findings_of(test: &Test, fixture: &Fixture, stop: &Stop) -> Vec<Finding> {
    match try_out(test, fixture, stop) {
        Ok(observed) => judge::judge(test, &observed),
        Err(error) => vec![Finding::new(YamlPlace::default(), Severity::Error, error)],
    }
}

fn try_out(test: &Test, fixture: &Fixture, stop: &Stop) -> Result<Observed> {
    let scratch = fixture.scratch(test)?;
    let (trial, stop) = (
        TestExecutor::new(test),
        stop.with_timeout(Some(test.timeout)),
    );
    let roots = start::run(test, &scratch, &trial, &stop)?;
    stop.check().map_err(|error| match error.code {
        crate::error::Code::TimedOut => {
            Error::failed(format!("the test {error}")).hint("give it a longer `timeout`")
        }
        _ => error,
    })?;
    Observed::gather(test, &scratch.session, roots, trial.into_observations())
}
