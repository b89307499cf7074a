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
/// How long a long-lived process waits before it asks again about an unchanged task file that could not be listed.
const RELIST_WAIT: Duration = Duration::from_secs(30);
/// How long a missing file is given to reappear before it counts as removed.
const RETURN_WAIT: Duration = Duration::from_millis(250);

/// A definition that a sync has added, changed or removed.
#[derive(Debug, Clone, Serialize)]
pub struct ChangedDefinition {
    pub change: SyncChange,
    pub kind: Kind,
    pub name: Name,
    pub file: String,
}

impl Session {
    /// Brings tools and triggers up to date.
    pub fn sync(&self) -> Result<Vec<ChangedDefinition>> {
        self.sync_with(Kind::ALL, &self.included(self.relist_failed())?)
    }

    /// Brings the definitions of these kinds up to date. When nothing has changed, it costs one `stat` for each file
    /// and no write.
    pub fn sync_kinds(&self, kinds: &[Kind]) -> Result<Vec<ChangedDefinition>> {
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

    pub fn sync_with(&self, kinds: &[Kind], included: &Included) -> Result<Vec<ChangedDefinition>> {
        if self.workspace.policy.keeps_definitions {
            return Ok(Vec::new());
        }
        // What an included trigger's short names mean depends on the tools that there are.
        if kinds.contains(&Kind::Trigger) && included.layout.has_triggers(&self.workspace.root) {
            let tools = self.sync_in_one_transaction(&[Kind::Tool], included)?;
            return Ok([
                tools,
                self.sync_in_one_transaction(&[Kind::Trigger], included)?,
            ]
            .concat());
        }
        self.sync_in_one_transaction(kinds, included)
    }

    fn sync_in_one_transaction(
        &self,
        kinds: &[Kind],
        included: &Included,
    ) -> Result<Vec<ChangedDefinition>> {
        let compare = || {
            kinds
                .iter()
                .map(|kind| FileComparison::new(&self.workspace, &self.store, included, *kind))
                .collect::<Result<Vec<_>>>()
        };
        let first = compare()?;
        let has_listings = included.listings_changed && kinds.contains(&Kind::Tool);
        if first.iter().all(FileComparison::is_unchanged) && !has_listings {
            return Ok(Vec::new());
        }
        let mut removed = BTreeSet::new();
        let mut missing = BTreeSet::new();
        for comparison in first {
            for name in &comparison.gone {
                if comparison.is_looked_for(name) {
                    missing.insert(name.clone());
                } else {
                    removed.insert(name.clone());
                }
            }
        }
        removed.extend(self.wait_for_return(missing));
        // The files are compared again under the lock, so that an older view never overwrites a newer one.
        let differences = self.store.write(Durability::Normal, |tx| {
            if has_listings {
                tx.replace_listings(&included.listings)?;
            }
            let mut differences = Vec::new();
            for comparison in compare()? {
                differences.extend(comparison.apply(tx, &removed)?);
            }
            Ok(differences)
        })?;
        if differences
            .iter()
            .any(|difference| difference.kind == Kind::Trigger)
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

    /// Waits briefly for missing files to reappear, and returns those that do not. Git and some editors remove a file
    /// and then write it anew. Taking that for a removal would start its triggers afresh, and lose what they were due
    /// to do.
    fn wait_for_return(&self, mut gone: BTreeSet<String>) -> BTreeSet<String> {
        let start = Instant::now();
        while !gone.is_empty() && start.elapsed() < RETURN_WAIT {
            std::thread::sleep(RETURN_WAIT / 25);
            gone.retain(|name| !self.workspace.root.join(name).is_file());
        }
        gone
    }

    /// Returns the changes that `sync_with` would make, without keeping them.
    pub fn preview_sync(&self, included: &Included) -> Result<Vec<ChangedDefinition>> {
        self.store
            .with_rollback(|_| self.sync_with(Kind::ALL, included))
    }

    /// Whether one tool's file is as the graph has it.
    pub(super) fn is_current(&self, name: &str) -> Result<bool> {
        let root = &self.workspace.root;
        match DefinitionFile::at(root, root.join(name))
            .freshness(self.store.file(Kind::Tool, name)?.as_ref())
        {
            Freshness::Same => Ok(true),
            Freshness::Touched(record) => {
                self.store.write(Durability::Normal, |tx| {
                    tx.restamp_file(Kind::Tool, name, &record)
                })?;
                Ok(true)
            }
            Freshness::Changed => Ok(false),
        }
    }
}

/// The files of one kind, compared with the graph's record of them.
struct FileComparison<'a> {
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

impl<'a> FileComparison<'a> {
    fn new(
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
        let mut changed = BTreeSet::new();
        let mut touched = Vec::new();
        let files = included.files(root, kind, &tool_names);
        for file in &files {
            match file.freshness(known.remove(&file.name).as_ref()) {
                Freshness::Same => {}
                Freshness::Touched(record) => touched.push((file.name.clone(), record)),
                Freshness::Changed => {
                    changed.insert(file.name.clone());
                }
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

    fn is_unchanged(&self) -> bool {
        self.changed.is_empty() && self.touched.is_empty() && self.gone.is_empty()
    }

    /// Whether a sync looks for this file. It does not if the file is no longer included, whether or not it exists.
    fn is_looked_for(&self, name: &str) -> bool {
        Path::new(name).starts_with(self.kind.folder())
            || self
                .included
                .layout
                .folder_holding(self.kind, name)
                .is_some()
    }

    /// Writes the changes to the graph. Of the files that are gone, only those in `removed` count as removed. The
    /// others may yet reappear, so their definitions stay.
    fn apply(
        mut self,
        tx: &Transaction,
        removed: &BTreeSet<String>,
    ) -> Result<Vec<ChangedDefinition>> {
        let away: BTreeSet<String> = self
            .gone
            .extract_if(.., |name| !removed.contains(name))
            .collect();
        for (name, record) in &self.touched {
            tx.put_file(self.kind, name, record)?;
        }
        if self.changed.is_empty() && self.gone.is_empty() {
            return Ok(Vec::new());
        }

        let homes: BTreeMap<Name, String> = tx.definition_files(self.kind)?.into_iter().collect();
        let contents = self.read_affected(tx, &homes)?;
        for name in &self.gone {
            tx.remove_file(self.kind, name)?;
        }
        for (name, contents) in &contents {
            tx.put_file(self.kind, name, &contents.record)?;
        }

        let readings = readings_in_force(&contents, &homes, &away);
        let clashes = duplicates(&readings);
        let contested: BTreeSet<&Name> = clashes.iter().map(|(name, _)| name).collect();
        let mut differences = Vec::new();
        for reading in &readings {
            let file = &reading.document.file;
            if let Some(definition) = &reading.definition
                && !contested.contains(definition.name())
                && let Some(change) = tx.put_definition(definition, file)?
            {
                differences.push(self.difference(change, definition.name(), file));
            }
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
        for (name, home) in &homes {
            if claimed.contains(name) || away.contains(home) {
                continue;
            }
            match error_hiding(&contents, home) {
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
        if !self.included.layout.is_empty()
            || self.gone.iter().any(|name| !self.is_looked_for(name))
        {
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

    fn difference(&self, change: SyncChange, name: &Name, file: &str) -> ChangedDefinition {
        ChangedDefinition {
            change,
            kind: self.kind,
            name: name.clone(),
            file: file.to_owned(),
        }
    }
}

/// Every reading but the tasks whose place a document with `extends` takes. `homes` gives the file that each name was
/// last defined in, and `away` the missing files that may yet reappear.
fn readings_in_force<'a>(
    contents: &'a BTreeMap<&str, Contents>,
    homes: &BTreeMap<Name, String>,
    away: &BTreeSet<String>,
) -> Vec<&'a DefinitionReading> {
    let mut readings: Vec<&DefinitionReading> = contents
        .values()
        .flat_map(|contents| &contents.readings)
        .collect();
    let extended = extended(readings.iter().copied());

    // A task does not lose its lock or its approval while the document that gave it those cannot be read.
    let has_unreadable_extension = |task: &DefinitionReading, name: &Name| {
        let Some(home) = homes.get(name) else {
            return false;
        };
        let home_defines_it = contents.get(home.as_str()).is_some_and(|file| {
            file.readings
                .iter()
                .any(|reading| reading.name == task.name)
        });
        *home != task.document.file
            && !home_defines_it
            && (away.contains(home) || error_hiding(contents, home).is_some())
    };
    readings.retain(|reading| match &reading.name {
        Some(name) if reading.notes.is_task => {
            !extended.contains(name) && !has_unreadable_extension(reading, name)
        }
        _ => true,
    });
    readings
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
fn error_hiding<'a>(contents: &'a BTreeMap<&str, Contents>, home: &str) -> Option<&'a Problem> {
    Path::new(home)
        .ancestors()
        .filter_map(|place| contents.get(place.to_str()?))
        .flat_map(|file| {
            let of_documents = file.readings.iter().flat_map(|reading| &reading.problems);
            file.problem.iter().chain(of_documents)
        })
        .find(|problem| problem.is_error())
}
