//! `include`: the task files and the folders that join a workspace.

mod definition;
mod discover;
mod layout;
mod listing;
mod package;
mod related;
mod runner;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use discover::{discover, task_files_in};
pub use layout::{Layout, joined};
pub use listing::Listing;
use listing::{LISTING_VARIABLE, Lister};
use runner::Runner;
pub use words::check_words;

use super::read::{IncludedTools, Reading};
use super::scan::{DefinitionFile, scan};
use super::{SETTINGS_FILE, Session, Workspace};
use crate::domain::{Kind, Name, Settings, Word};
use crate::error::Result;
use crate::surroundings::Surroundings;

/// All that is included, with the tasks as far as they are known.
#[derive(Default)]
pub struct Included {
    pub layout: Layout,
    /// By the task file's path. One that has none has not been asked.
    pub listings: BTreeMap<String, Listing>,
    /// The listings differ from those in the graph.
    pub has_news: bool,
}

/// Which task files their runners are asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relist {
    Changed,
    /// Those that were refused too, since the cause may lie elsewhere, as with `mise trust`.
    Failed,
    All,
}

impl Included {
    /// Without starting any program.
    pub fn unlisted(root: &Path, settings: &Settings) -> Self {
        let no_programs = |runner| runner == Runner::Npm;
        Self::listing(root, settings, &Surroundings::default(), no_programs)
    }

    /// Without running any of the project's code.
    pub fn safely_listed(root: &Path, settings: &Settings, surroundings: &Surroundings) -> Self {
        // The settings' PATH may lead to a program of the project's own.
        let has_own_path = settings.env.contains_key("PATH");
        Self::listing(root, settings, surroundings, |runner| {
            let is_elsewhere = runner != Runner::Npm
                && has_own_path
                && crate::process::find_program(runner.program(), surroundings).is_none();
            !runner.may_run_code_to_list() && !is_elsewhere
        })
    }

    fn listing(
        root: &Path,
        settings: &Settings,
        surroundings: &Surroundings,
        may_ask: impl Fn(Runner) -> bool,
    ) -> Self {
        let layout = Layout::of(root, &settings.include);
        let lister = Lister {
            root,
            surroundings,
            environment: Vec::new(),
        };
        let asked = layout.task_files.iter().filter(|file| may_ask(file.runner));
        let listings = asked.map(|file| (file.path.clone(), lister.list(file, None)));
        Self {
            listings: listings.collect(),
            layout,
            has_news: false,
        }
    }

    /// Each task file that has not been asked, with its runner.
    pub fn unasked(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let files = self.layout.task_files.iter();
        let unasked = files.filter(|file| !self.listings.contains_key(&file.path));
        unasked.map(|file| (file.path.as_str(), file.runner.program()))
    }

    /// Every file of this kind, the workspace's own first. `names` are what a trigger's short names are looked up in.
    pub fn files(&self, root: &Path, kind: Kind, names: &BTreeSet<Name>) -> Vec<DefinitionFile> {
        let mut files = scan(root, &root.join(kind.folder()));
        for member in &self.layout.folders {
            let found = scan(root, &root.join(member.folder_of(kind)));
            if !found.is_empty() {
                let salt = member.digest(names);
                files.extend(found.into_iter().map(|file| file.of_member(member, &salt)));
            }
        }
        if kind == Kind::Tool {
            for file in &self.layout.task_files {
                if let Some(listing) = self.listings.get(&file.path) {
                    files.push(DefinitionFile::of_tasks(root, file, listing));
                }
            }
        }
        for (path, error) in &self.layout.faults {
            // A task file has no triggers to lose.
            if kind == Kind::Tool || Runner::of_file(path).is_none() {
                files.push(DefinitionFile::of_fault(root, path, error.clone()));
            }
        }
        files
    }

    /// What the definitions in `files` can name and extend.
    pub fn tools<'a>(
        &self,
        root: &Path,
        files: impl Iterator<Item = &'a DefinitionFile>,
    ) -> Arc<IncludedTools> {
        let mut tools = self.tools_named(BTreeSet::new());
        for file in &self.layout.task_files {
            if let Some(listing) = self.listings.get(&file.path) {
                for task in task_tools(root, file, listing).into_iter().flatten() {
                    tools.names.insert(task.name.clone());
                    tools.tasks.entry(task.name.clone()).or_insert(task);
                }
            }
        }
        for file in files.filter(|file| file.is_in_included_folder()) {
            let contents = file.read(Kind::Tool, &Arc::default());
            let names = contents.readings.into_iter().filter_map(|it| it.name);
            tools.names.extend(names);
            tools.names.extend(contents.problem.and(contents.name));
        }
        Arc::new(tools)
    }

    pub fn tools_named(&self, names: BTreeSet<Name>) -> IncludedTools {
        let mut unlisted = Vec::new();
        for file in &self.layout.task_files {
            let listing = self.listings.get(&file.path);
            if listing.is_none_or(|it| it.fault.is_some() && it.tasks.is_empty()) {
                unlisted.push((file.path.clone(), file.member.namespace().cloned()));
            }
        }
        IncludedTools {
            names,
            tasks: BTreeMap::new(),
            unlisted,
        }
    }
}

pub(super) use layout::TaskFile;

pub(super) fn task_tools(
    root: &Path,
    file: &TaskFile,
    listing: &Listing,
) -> Vec<Result<super::read::TaskFields>> {
    let sources = listing.sources_in(root, &file.member.inclusion.folder);
    definition::of_tasks(file, &listing.tasks, &sources)
}

/// False for a task file whose runner `validate` does not ask.
pub fn is_checked_by_validate(file: &str) -> bool {
    !Runner::of_file(file).is_some_and(|(runner, _)| runner.may_run_code_to_list())
}

/// The names of the tasks whose place a document with `extends` takes.
pub fn extended<'a>(readings: impl Iterator<Item = &'a Reading>) -> BTreeSet<Name> {
    let extensions =
        readings.filter(|it| it.notes.extends.is_some() && it.notes.extends == it.name);
    extensions.filter_map(|it| it.name.clone()).collect()
}

impl Session {
    /// An unchanged task file costs no process. Nothing is written.
    pub fn included(&self, relist: Relist) -> Result<Included> {
        self.with_listings(self.workspace.layout(), relist)
    }

    /// Triggers need no tasks, unless an included folder has some.
    pub(super) fn included_for(&self, kinds: &[Kind]) -> Result<Included> {
        let mut layout = self.workspace.layout();
        if !kinds.contains(&Kind::Tool) && !layout.has_triggers(&self.workspace.root) {
            layout.task_files.clear();
        }
        self.with_listings(layout, Relist::Changed)
    }

    fn with_listings(&self, layout: Layout, relist: Relist) -> Result<Included> {
        let workspace = &self.workspace;
        let mut included = Included {
            layout,
            ..Included::default()
        };
        if included.layout.task_files.is_empty() {
            return Ok(included);
        }
        let may_ask = workspace.surroundings.variable(LISTING_VARIABLE).is_none()
            && !self.store.is_in_transaction();
        let stored: BTreeMap<String, Listing> = self.store.listings()?;
        for file in &included.layout.task_files {
            let mut listing = stored.get(&file.path).cloned();
            if may_ask && workspace.must_list(file, listing.as_mut(), relist) {
                listing = Some(workspace.lister(file).list(file, listing));
            }
            if let Some(listing) = listing {
                included.listings.insert(file.path.clone(), listing);
            }
        }
        included.has_news = included.listings != stored;
        Ok(included)
    }

    /// The tool that `typed` means to someone in the `chosen` folder, or else the working one: that folder's own, if it is
    /// included and has one.
    pub fn nearest_tool(&self, typed: &Name, chosen: Option<&Path>) -> Result<Name> {
        let namespaces = self.workspace.namespaces_here(chosen);
        if !namespaces.is_empty() {
            self.sync_kinds(&[Kind::Tool])?;
        }
        for namespace in namespaces {
            if let Ok(own) = typed.within(&namespace)
                && (self.is_a_name(&own)? || !self.store.aliased(&own)?.is_empty())
            {
                return Ok(own);
            }
        }
        Ok(typed.clone())
    }

    /// The same for a trigger.
    pub fn nearest_trigger(&self, typed: &Name, chosen: Option<&Path>) -> Result<Name> {
        let namespaces = self.workspace.namespaces_here(chosen);
        if !namespaces.is_empty() {
            self.sync_kinds(&[Kind::Trigger])?;
        }
        for namespace in namespaces {
            if let Ok(own) = typed.within(&namespace)
                && (self.store.home_of(Kind::Trigger, &own)?.is_some()
                    || !self.store.problems_of(Kind::Trigger, &own)?.is_empty())
            {
                return Ok(own);
            }
        }
        Ok(typed.clone())
    }
}

impl Workspace {
    /// The files and folders that say what runs.
    pub fn definition_places(&self) -> Vec<PathBuf> {
        let layout = self.layout();
        let task_files = layout.task_files.iter();
        let mut places = Vec::from_iter(task_files.map(|file| self.root.join(&file.path)));
        let included = layout.folders.iter().map(|it| it.inclusion.folder.as_str());
        for folder in included.chain([""]) {
            let names = Kind::ALL.iter().map(|kind| kind.folder());
            places.extend(
                names
                    .chain([SETTINGS_FILE])
                    .map(|it| self.root.join(folder).join(it)),
            );
        }
        places
    }

    /// Those that a short name may be in, innermost first.
    pub fn namespaces_here(&self, chosen: Option<&Path>) -> Vec<Name> {
        if self.settings.include.is_empty() {
            return Vec::new();
        }
        let folder = chosen.or(self.surroundings.folder());
        match folder.and_then(|folder| folder.canonicalize().ok()) {
            Some(folder) if folder != self.root => self.layout().namespaces_at(&self.root, &folder),
            _ => Vec::new(),
        }
    }

    fn must_list(&self, file: &TaskFile, listing: Option<&mut Listing>, relist: Relist) -> bool {
        let Some(listing) = listing else {
            return true;
        };
        if relist == Relist::All || !listing.is_current(&self.root) {
            return true;
        }
        match &listing.fault {
            Some(fault) if fault.lacks_program => self.lister(file).can_list(file),
            Some(_) => relist == Relist::Failed,
            None => false,
        }
    }

    /// The runner is found and started as it will be for a task.
    fn lister(&self, file: &TaskFile) -> Lister<'_> {
        Lister {
            root: &self.root,
            surroundings: &self.surroundings,
            environment: Vec::from_iter(self.lenient_env(Some(&file.member.inclusion))),
        }
    }
}
