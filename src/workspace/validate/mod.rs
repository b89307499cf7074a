//! Every check of a workspace's files. It writes nothing and needs no state, model or secret.

mod aliases;
mod duplicates;
mod filters;
mod links;
mod queries;
mod scripts;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::ScopedJoinHandle;

pub(super) use self::duplicates::duplicates;
use super::include::{Included, extended};
use super::read::{DefinitionReading, IncludedTools, ReadingContext};
use super::scan::{Contents, DefinitionFile, scan};
use super::{KnownNames, SETTINGS_FILE, Session, TestFiles, read_settings};
use crate::clock::Clock;
use crate::domain::{Kind, Name, Problem, Settings, Severity, Tool, Word};
use crate::error::Result;
use crate::sql::GuardedConnection;
use crate::surroundings::Surroundings;
use crate::workspace::test_case;
use crate::yaml::Document;

/// Below this many files, starting threads costs more than it saves.
const FILES_PER_THREAD: usize = 200;

#[derive(Default)]
pub struct ValidationReport {
    /// Sorted by file and line.
    pub problems: Vec<Problem>,
    pub files: usize,
    pub tools: usize,
    pub triggers: usize,
    /// The task files that were not listed, each with its runner.
    pub not_checked: Vec<(String, &'static str)>,
}

impl ValidationReport {
    pub fn add(&mut self, other: Self) {
        self.problems.extend(other.problems);
        self.not_checked.extend(other.not_checked);
        self.files += other.files;
        self.tools += other.tools;
        self.triggers += other.triggers;
    }
}

/// A name that a file defines.
#[derive(Clone)]
pub struct Defined {
    pub kind: Kind,
    pub name: Name,
    pub file: String,
}

/// The files of a workspace, read and ready to be checked against each other.
pub struct Files {
    root: PathBuf,
    settings: Settings,
    names: BTreeSet<String>,
    readings: Vec<DefinitionReading>,
    problems: Vec<Problem>,
    /// What the files that cannot be read most likely define.
    unreadable: Vec<Defined>,
    included: Included,
    included_tools: Arc<IncludedTools>,
}

impl Files {
    /// Reads the files without starting any program, so the only tasks known are those of a `package.json`.
    pub fn read(root: &Path) -> Self {
        Self::listing(root, |settings| Included::unlisted(root, settings))
    }

    /// Like `read`, but also lists the tasks that can be listed without running any of the project's code.
    pub fn read_safely(root: &Path, surroundings: &Surroundings) -> Self {
        Self::listing(root, |settings| {
            Included::safely_listed(root, settings, surroundings)
        })
    }

    pub fn with(root: &Path, included: Included) -> Self {
        Self::listing(root, |_| included)
    }

    /// Like `read`, but with every task, as the session lists them.
    pub fn of(session: &Session) -> Result<Self> {
        let included = session.included(session.relist_failed())?;
        Ok(Self::with(&session.workspace.root, included))
    }

    fn listing(root: &Path, list: impl FnOnce(&Settings) -> Included) -> Self {
        let (settings, mut problems) = read_settings(root);
        let included = list(&settings);
        problems.extend(included.layout.warnings.iter().cloned());
        let tools = included.files(root, Kind::Tool, &BTreeSet::new());
        let triggers = included.files(root, Kind::Trigger, &BTreeSet::new());
        let mut files = Self {
            root: root.to_owned(),
            settings,
            names: included.unasked().map(|(file, _)| file.into()).collect(),
            readings: Vec::new(),
            problems,
            unreadable: Vec::new(),
            included_tools: included.tools(root, tools.iter()),
            included,
        };
        files.add(Kind::Tool, &tools);
        files.add(Kind::Trigger, &triggers);
        files
    }

    /// Every reading but the tasks whose place a document with `extends` takes.
    fn in_force(&self) -> Vec<&DefinitionReading> {
        let extended = extended(self.readings.iter());
        let is_replaced = |reading: &DefinitionReading| {
            reading.notes.is_task
                && reading
                    .name
                    .as_ref()
                    .is_some_and(|name| extended.contains(name))
        };
        self.readings
            .iter()
            .filter(|reading| !is_replaced(reading))
            .collect()
    }

    /// Every name in the files, broken definitions included.
    pub fn defined(&self) -> Vec<Defined> {
        let in_documents = self.in_force().into_iter().filter_map(|reading| {
            Some(Defined {
                kind: reading.kind,
                name: reading.name.clone()?,
                file: reading.document.file.clone(),
            })
        });
        in_documents.chain(self.unreadable.clone()).collect()
    }

    /// Whether this is a task that no document extends in place.
    pub fn is_bare_task(&self, kind: Kind, name: &Name) -> bool {
        self.in_force().into_iter().any(|reading| {
            reading.notes.is_task && reading.kind == kind && reading.name.as_ref() == Some(name)
        })
    }

    /// Whether a task file that has not been listed could have this task.
    pub fn may_be_unlisted(&self, name: &Name) -> bool {
        self.included_tools.may_be_unlisted(name)
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.in_force()
            .into_iter()
            .filter_map(|reading| reading.definition.as_ref()?.as_tool())
    }

    pub fn known(&self) -> KnownNames<'_> {
        let names = self
            .defined()
            .into_iter()
            .map(|defined| (defined.kind, defined.name))
            .collect();
        KnownNames {
            names,
            included: &self.included_tools,
            tools: self.tools().map(|tool| (&tool.name, tool)).collect(),
        }
    }

    /// Reads the test files that `is_wanted` picks, in the workspace and in its included folders.
    pub fn tests(&self, is_wanted: &dyn Fn(&str) -> bool) -> TestFiles {
        let mut tests = TestFiles::default();
        let members = self.included.layout.folders.iter().cloned().map(Some);
        for member in std::iter::once(None).chain(members) {
            let tools = Arc::clone(&self.included_tools);
            tests.add(&self.root, &ReadingContext { member, tools }, is_wanted);
        }
        tests
    }

    /// The problems of the tests. They are warnings, since a broken test keeps no tool from running.
    fn test_problems(&self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Problem> {
        let mut tests = self.tests(is_wanted);
        if !tests.readings.is_empty() {
            tests.check_names(&self.known());
        }
        let problems = tests
            .readings
            .into_iter()
            .flat_map(|reading| reading.problems)
            .chain(tests.problems);
        problems
            .map(|problem| Problem {
                severity: Severity::Warning,
                ..problem
            })
            .collect()
    }

    pub(super) fn into_readings(self) -> Vec<DefinitionReading> {
        self.readings
    }

    /// Reads what is at `path` unless it has been read, and gives the names of the files there.
    pub fn include(&mut self, path: &Path) -> Vec<String> {
        let found = scan(&self.root, path);
        let names = found.iter().map(|file| file.name.clone()).collect();
        for file in found.into_iter().filter(|file| file.name != SETTINGS_FILE) {
            if Path::new(&file.name)
                .iter()
                .any(|part| part == test_case::FOLDER)
            {
                self.names.insert(file.name);
            } else if !self.names.contains(&file.name) {
                self.add(guess_kind(&file), &[file]);
            }
        }
        names
    }

    /// Treats `text` as the content of `file`, as if it had been saved. Nothing is written.
    pub fn replace_file_text(&mut self, kind: Kind, file: &str, text: &str) {
        self.readings
            .retain(|reading| reading.document.file != file);
        self.problems.retain(|problem| problem.file != file);
        self.unreadable.retain(|defined| defined.file != file);
        self.readings.extend(self.read_as(kind, file, text));
        self.names.insert(file.to_owned());
    }

    /// What `file` would define if it held `text`.
    pub fn read_as(&self, kind: Kind, file: &str, text: &str) -> Vec<DefinitionReading> {
        let context = ReadingContext {
            member: self.included.layout.folder_holding(kind, file).cloned(),
            tools: Arc::clone(&self.included_tools),
        };
        context.read_file(kind, file, text)
    }

    fn add(&mut self, kind: Kind, files: &[DefinitionFile]) {
        self.names
            .extend(files.iter().map(|file| file.name.clone()));
        for contents in read_all(kind, files, &self.included_tools) {
            if let (Some(problem), Some(name)) = (&contents.problem, contents.name)
                && problem.is_error()
            {
                let file = problem.file.clone();
                self.unreadable.push(Defined { kind, name, file });
            }
            self.problems.extend(contents.problem);
            self.readings.extend(contents.readings);
        }
    }

    /// Reports on the files that `is_wanted` picks, checked against all the others. SQL that names no database is
    /// checked against `empty_journal`.
    pub fn check(
        &self,
        surroundings: &Surroundings,
        empty_journal: fn(Clock) -> Result<GuardedConnection>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<ValidationReport> {
        let mut report = self.check_definitions(surroundings, empty_journal, &is_wanted)?;
        report.problems.extend(self.test_problems(&is_wanted));
        report.problems.sort();
        report.problems.dedup();
        Ok(report)
    }

    /// Like `check`, but reads no tests. A recorded one can be larger than all the definitions together.
    pub fn check_definitions(
        &self,
        surroundings: &Surroundings,
        empty_journal: fn(Clock) -> Result<GuardedConnection>,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<ValidationReport> {
        let readings = self.in_force();
        let wanted: Vec<&DefinitionReading> = readings
            .iter()
            .copied()
            .filter(|reading| is_wanted(&reading.document.file))
            .collect();
        let mut problems = self.problems.clone();
        problems.extend(
            wanted
                .iter()
                .flat_map(|reading| reading.problems.iter().cloned()),
        );

        std::thread::scope(|scope| {
            // Interpreters parse the scripts while the other checks are made.
            let thread = std::thread::Builder::new().stack_size(crate::limits::RUN_STACK_BYTES);
            let parsing = thread.spawn_scoped(scope, || scripts::check(&wanted, surroundings));
            problems.extend(
                duplicates(&readings)
                    .into_iter()
                    .map(|(_, problem)| problem),
            );
            problems.extend(aliases::check(&readings));
            problems.extend(filters::check(&readings));
            problems.extend(links::check(&readings, &self.settings));
            problems.extend(variables::check(&wanted, &self.settings));
            problems.extend(match parsing {
                Ok(thread) => join_thread(thread),
                Err(_) => scripts::check(&wanted, surroundings),
            });
        });
        problems.extend(queries::check(
            &wanted,
            &self.root,
            &self.settings,
            surroundings,
            empty_journal,
        )?);
        problems.retain(|problem| is_wanted(&problem.file));
        problems.sort();
        problems.dedup();

        let count = |kind| wanted.iter().filter(|reading| reading.kind == kind).count();
        let files = self.names.iter().filter(|name| is_wanted(name)).count();
        let lacks_base = wanted.iter().any(|reading| reading.notes.lacks_base);
        let unasked = self
            .included
            .unasked()
            .filter(|(file, _)| lacks_base || is_wanted(file));
        Ok(ValidationReport {
            not_checked: unasked
                .map(|(file, runner)| (file.to_owned(), runner))
                .collect(),
            problems,
            files,
            tools: count(Kind::Tool),
            triggers: count(Kind::Trigger),
        })
    }
}

fn read_all(kind: Kind, files: &[DefinitionFile], tools: &Arc<IncludedTools>) -> Vec<Contents> {
    let read = |files: &[DefinitionFile]| {
        files
            .iter()
            .map(|file| file.read(kind, tools))
            .collect::<Vec<_>>()
    };
    if files.len() <= FILES_PER_THREAD {
        return read(files);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(threads).max(FILES_PER_THREAD));
        let start = |share| {
            let thread = std::thread::Builder::new().stack_size(crate::limits::RUN_STACK_BYTES);
            thread
                .spawn_scoped(scope, move || read(share))
                .map_err(|_| share)
        };
        let workers: Vec<_> = shares.map(start).collect();
        workers
            .into_iter()
            .flat_map(|worker| match worker {
                Ok(thread) => join_thread(thread),
                Err(share) => read(share),
            })
            .collect()
    })
}

fn join_thread<T>(thread: ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Guesses from its path or its fields whether a file outside the workspace's two folders holds tools or triggers.
fn guess_kind(file: &DefinitionFile) -> Kind {
    let in_folder = Kind::ALL
        .iter()
        .find(|kind| file.name.split('/').any(|part| part == kind.folder()));
    in_folder.copied().unwrap_or_else(|| {
        let documents = Document::split(&file.name, &file.text().unwrap_or_default());
        let is_trigger = documents.iter().any(|document| {
            document
                .parse()
                .is_ok_and(|(root, _)| root.get("invokes").or(root.get("check_in")).is_some())
        });
        if is_trigger {
            Kind::Trigger
        } else {
            Kind::Tool
        }
    })
}
