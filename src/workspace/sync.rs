//! Applies the definition files to the graph. A broken file changes nothing but the list of problems.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::include::{Included, Relist, extended};
use super::read::{DefinitionReading, IncludedTools};
use super::scan::{Contents, DefinitionFile, Freshness};
use super::validate::duplicates;
use super::{Session, Workspace, file_problem};
use crate::domain::{Kind, Name, Problem, Severity, SyncChange, Word};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::store::{FileRecord, Store, Transaction};

/// A file written this soon after a watch began could be given an earlier time, and be taken for an old one.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(15);
/// How long a process that goes on leaves a refused task file alone, while that does not change.
const RELIST_WAIT: Duration = Duration::from_secs(30);
const RETURN_WAIT: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Serialize)]
pub struct SyncedChange {
    pub change: SyncChange,
    pub kind: Kind,
    pub name: Name,
    pub file: String,
}

impl Session {
    /// Brings tools and triggers up to date.
    pub fn sync(&self) -> Result<Vec<SyncedChange>> {
        self.sync_with(Kind::ALL, &self.included(self.relist_failed())?)
    }

    /// Costs one `stat` for each file, and no write, when nothing has changed.
    pub fn sync_kinds(&self, kinds: &[Kind]) -> Result<Vec<SyncedChange>> {
        self.sync_with(kinds, &self.included_for(kinds)?)
    }

    /// `Relist::Failed`, unless this process has just tried that.
    pub(super) fn relist_failed(&self) -> Relist {
        let mut last = self.relisted_at.lock();
        if last.is_some_and(|time| time.elapsed() < RELIST_WAIT) {
            return Relist::Changed;
        }
        *last = Some(Instant::now());
        Relist::Failed
    }

    pub fn sync_with(&self, kinds: &[Kind], included: &Included) -> Result<Vec<SyncedChange>> {
        if self.workspace.policy.keeps_definitions {
            return Ok(Vec::new());
        }
        // What an included trigger's short names mean depends on the tools that there are.
        if kinds.contains(&Kind::Trigger) && included.layout.has_triggers(&self.workspace.root) {
            let tools = self.sync_at_once(&[Kind::Tool], included)?;
            return Ok([tools, self.sync_at_once(&[Kind::Trigger], included)?].concat());
        }
        self.sync_at_once(kinds, included)
    }

    /// In one transaction.
    fn sync_at_once(&self, kinds: &[Kind], included: &Included) -> Result<Vec<SyncedChange>> {
        let surveys = || {
            kinds
                .iter()
                .map(|kind| Survey::take(&self.workspace, &self.store, included, *kind))
                .collect::<Result<Vec<_>>>()
        };
        let first = surveys()?;
        let has_listings = included.listings_changed && kinds.contains(&Kind::Tool);
        if first.iter().all(Survey::is_quiet) && !has_listings {
            return Ok(Vec::new());
        }
        let mut removed = BTreeSet::new();
        let mut missing = BTreeSet::new();
        for survey in first {
            for name in &survey.gone {
                if survey.is_looked_for(name) {
                    missing.insert(name.clone());
                } else {
                    removed.insert(name.clone());
                }
            }
        }
        removed.extend(self.staying_away(missing));
        // Surveyed again under the lock, so that an older view never overwrites a newer one.
        let differences = self.store.write(Durability::Normal, |tx| {
            if has_listings {
                tx.replace_listings(&included.listings)?;
            }
            let applied = surveys()?
                .into_iter()
                .map(|survey| survey.apply(tx, &removed));
            Ok(applied.collect::<Result<Vec<_>>>()?.concat())
        })?;
        if differences.iter().any(|it| it.kind == Kind::Trigger)
            && self
                .store
                .watches()?
                .iter()
                .any(|watch| watch.unscanned_since.is_some())
        {
            std::thread::sleep(FILE_CLOCK_LAG);
        }
        Ok(differences)
    }

    /// Git and some editors remove a file and then write it anew. Taking that for a removal would start its
    /// triggers afresh, and lose what they were due to do.
    fn staying_away(&self, mut gone: BTreeSet<String>) -> BTreeSet<String> {
        let start = Instant::now();
        while !gone.is_empty() && start.elapsed() < RETURN_WAIT {
            std::thread::sleep(RETURN_WAIT / 25);
            gone.retain(|name| !self.workspace.root.join(name).is_file());
        }
        gone
    }

    /// What `sync_with` would do.
    pub fn preview_sync(&self, included: &Included) -> Result<Vec<SyncedChange>> {
        self.store.rehearse(|_| self.sync_with(Kind::ALL, included))
    }

    /// Whether one tool's file is as the graph has it.
    pub(super) fn is_current(&self, name: &str) -> Result<bool> {
        let root = &self.workspace.root;
        match DefinitionFile::at(root, root.join(name))
            .freshness(self.store.file(Kind::Tool, name)?.as_ref())
        {
            Freshness::Same => Ok(true),
            Freshness::Touched(record) => self
                .store
                .write(Durability::Normal, |tx| {
                    tx.restamp_file(Kind::Tool, name, &record)
                })
                .map(|()| true),
            Freshness::Changed => Ok(false),
        }
    }
}

/// The files of one kind, compared with the graph's record of them.
struct Survey<'a> {
    root: &'a Path,
    included: &'a Included,
    /// The tools that an included trigger can name.
    tool_names: BTreeSet<Name>,
    kind: Kind,
    files: BTreeMap<String, DefinitionFile>,
    changed: BTreeSet<String>,
    touched: Vec<(String, FileRecord)>,
    gone: BTreeSet<String>,
}

impl<'a> Survey<'a> {
    fn take(
        workspace: &'a Workspace,
        store: &Store,
        included: &'a Included,
        kind: Kind,
    ) -> Result<Self> {
        let root = &workspace.root;
        let mut tool_names = BTreeSet::new();
        if kind == Kind::Trigger && included.layout.has_triggers(root) {
            tool_names = store.tool_names()?;
        }
        let mut known = store.files(kind)?;
        let (mut changed, mut touched) = (BTreeSet::new(), Vec::new());
        let files = included.files(root, kind, &tool_names);
        for file in &files {
            match file.freshness(known.remove(&file.name).as_ref()) {
                Freshness::Same => {}
                Freshness::Touched(record) => touched.push((file.name.clone(), record)),
                Freshness::Changed => drop(changed.insert(file.name.clone())),
            }
        }
        let files = files
            .into_iter()
            .map(|file| (file.name.clone(), file))
            .collect();
        Ok(Self {
            root,
            included,
            tool_names,
            kind,
            files,
            changed,
            touched,
            gone: known.into_keys().collect(),
        })
    }

    fn is_quiet(&self) -> bool {
        self.changed.is_empty() && self.touched.is_empty() && self.gone.is_empty()
    }

    /// False for a file that is no longer included, whether or not it is there.
    fn is_looked_for(&self, name: &str) -> bool {
        Path::new(name).starts_with(self.kind.folder())
            || self
                .included
                .layout
                .folder_holding(self.kind, name)
                .is_some()
    }

    /// Of the files that are gone, only those in `removed` are believed to be.
    fn apply(mut self, tx: &Transaction, removed: &BTreeSet<String>) -> Result<Vec<SyncedChange>> {
        let away: BTreeSet<String> = self
            .gone
            .extract_if(.., |name| !removed.contains(name))
            .collect();
        self.touched
            .iter()
            .try_for_each(|(name, record)| tx.put_file(self.kind, name, record))?;
        if self.changed.is_empty() && self.gone.is_empty() {
            return Ok(Vec::new());
        }
        let homes: BTreeMap<Name, String> = tx.homes(self.kind)?.into_iter().collect();
        let contents = self.read_affected(tx, &homes)?;
        self.gone
            .iter()
            .try_for_each(|name| tx.remove_file(self.kind, name))?;
        contents
            .iter()
            .try_for_each(|(name, contents)| tx.put_file(self.kind, name, &contents.record))?;

        let mut readings: Vec<&DefinitionReading> = contents
            .values()
            .flat_map(|contents| &contents.readings)
            .collect();
        // A task does not lose its lock or its approval while the document that gave it those cannot be read.
        let extended = extended(readings.iter().copied());
        let is_extended = |task: &DefinitionReading, name: &Name| {
            let home = homes.get(name).filter(|home| **home != task.document.file);
            let is_unreadable = |home: &String| {
                let holds_it = |it: &Contents| it.readings.iter().any(|it| it.name == task.name);
                let has_clash = contents.get(home.as_str()).is_some_and(holds_it);
                !has_clash && (away.contains(home) || obstacle(&contents, home).is_some())
            };
            extended.contains(name) || home.is_some_and(is_unreadable)
        };
        readings.retain(|it| {
            !(it.notes.is_task && it.name.as_ref().is_some_and(|name| is_extended(it, name)))
        });
        let clashes = duplicates(&readings);
        let contested: BTreeSet<&Name> = clashes.iter().map(|(name, _)| name).collect();
        let mut differences = Vec::new();
        for reading in &readings {
            let Some(definition) = reading
                .definition
                .as_ref()
                .filter(|it| !contested.contains(it.name()))
            else {
                continue;
            };
            let change = tx.put_definition(definition, &reading.document.file)?;
            differences.extend(
                change.map(|change| {
                    self.difference(change, definition.name(), &reading.document.file)
                }),
            );
        }

        let mut problems = errors_in(&contents);
        problems.extend(
            clashes
                .iter()
                .map(|(name, problem)| (Some(name.clone()), problem.clone())),
        );
        let claimed: BTreeSet<&Name> = readings
            .iter()
            .filter_map(|reading| reading.name.as_ref())
            .collect();
        for (name, home) in homes
            .iter()
            .filter(|(name, home)| !claimed.contains(name) && !away.contains(*home))
        {
            match obstacle(&contents, home) {
                Some(problem) => problems.push((Some(name.clone()), problem.clone())),
                None if contents.contains_key(home.as_str()) || !self.files.contains_key(home) => {
                    tx.remove_definition(self.kind, name)?;
                    differences.push(self.difference(SyncChange::Removed, name, home));
                }
                None => {}
            }
        }
        tx.replace_problems(self.kind, &problems)?;
        Ok(differences)
    }

    /// Reads the changed files, the broken ones, and those that hold a name which any of these claims. Where something is
    /// or was included, any file can change what another means, so it reads them all.
    fn read_affected(
        &self,
        store: &Store,
        homes: &BTreeMap<Name, String>,
    ) -> Result<BTreeMap<&str, Contents>> {
        let mut contents = BTreeMap::new();
        let mut waiting: Vec<String> = store
            .problems(self.kind)?
            .into_iter()
            .map(|problem| problem.file)
            .collect();
        waiting.extend(self.changed.iter().cloned());
        if !self.included.layout.is_empty() || self.gone.iter().any(|it| !self.is_looked_for(it)) {
            waiting.extend(self.files.keys().cloned());
        }
        let tools: Arc<IncludedTools> = match self.kind {
            Kind::Tool => self.included.tools(self.root, self.files.values()),
            Kind::Trigger => Arc::new(self.included.tools_named(self.tool_names.clone())),
        };
        while let Some(name) = waiting.pop() {
            let Some((name, file)) = self.files.get_key_value(&name) else {
                continue;
            };
            contents.entry(name.as_str()).or_insert_with(|| {
                let read = file.read(self.kind, &tools);
                waiting.extend(
                    read.readings
                        .iter()
                        .filter_map(|reading| homes.get(reading.name.as_ref()?).cloned()),
                );
                read
            });
        }
        Ok(contents)
    }

    fn difference(&self, change: SyncChange, name: &Name, file: &str) -> SyncedChange {
        SyncedChange {
            change,
            kind: self.kind,
            name: name.clone(),
            file: file.to_owned(),
        }
    }
}

/// Each error, with the name of the definition that it breaks.
fn errors_in(contents: &BTreeMap<&str, Contents>) -> Vec<(Option<Name>, Problem)> {
    let mut errors = Vec::new();
    for (file, contents) in contents {
        errors.extend(
            contents
                .problem
                .iter()
                .map(|problem| (contents.name.clone(), problem.clone())),
        );
        for reading in &contents.readings {
            if reading.notes.lacks_base {
                let error =
                    Error::broken("the file of the task that it extends has not been listed")
                        .hint("`tools sync` says why");
                let problem = file_problem(file, Severity::Error, error);
                errors.push((reading.name.clone(), problem));
            }
            errors.extend(
                reading
                    .problems
                    .iter()
                    .map(|problem| (reading.name.clone(), problem.clone())),
            );
        }
    }
    errors.retain(|(_, problem)| problem.is_error());
    errors
}

/// An error that may be hiding a definition that `home` used to hold: in that file, or in a folder above it.
fn obstacle<'a>(contents: &'a BTreeMap<&str, Contents>, home: &str) -> Option<&'a Problem> {
    let places = Path::new(home)
        .ancestors()
        .filter_map(|place| contents.get(place.to_str()?));
    let mut problems = places.flat_map(|it| {
        it.problem
            .iter()
            .chain(it.readings.iter().flat_map(|reading| &reading.problems))
    });
    problems.find(|problem| problem.is_error())
}
