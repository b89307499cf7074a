//! Everything that a workspace includes, and when a runner is asked to list its tasks again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::layout::{Layout, TaskFile};
use super::listing::{LISTING_VARIABLE, Lister, TaskListing};
use super::runner::Runner;
use crate::domain::{Kind, Name, Settings};
use crate::error::Result;
use crate::surroundings::Surroundings;
use crate::workspace::read::IncludedTools;
use crate::workspace::{Session, Workspace};

/// All that is included, with the tasks as far as they are known.
#[derive(Default)]
pub struct Included {
    pub layout: Layout,
    /// The listings by the task file's path. A file that is absent has not been listed.
    pub listings: BTreeMap<String, TaskListing>,
    /// Whether the listings differ from those in the graph.
    pub listings_changed: bool,
}

/// Which task files their runners are asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relist {
    Changed,
    /// The changed files, and those that could not be listed, since the cause may lie elsewhere, as with `mise trust`.
    Failed,
    All,
}

impl Included {
    /// Lists only the tasks that can be read without starting any program.
    pub fn unlisted(root: &Path, settings: &Settings) -> Self {
        let needs_no_program = |runner| runner == Runner::Npm;
        Self::listing(root, settings, &Surroundings::default(), needs_no_program)
    }

    /// Lists only the tasks that can be listed without running any of the project's code.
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
        let listings = layout
            .task_files
            .iter()
            .filter(|file| may_ask(file.runner))
            .map(|file| (file.path.clone(), lister.list(file, None)))
            .collect();
        Self {
            listings,
            layout,
            listings_changed: false,
        }
    }

    /// Each task file that has not been listed, with its runner's program.
    pub fn unasked(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.layout
            .task_files
            .iter()
            .filter(|file| !self.listings.contains_key(&file.path))
            .map(|file| (file.path.as_str(), file.runner.program()))
    }

    pub fn tools_named(&self, names: BTreeSet<Name>) -> IncludedTools {
        let mut unlisted = Vec::new();
        for file in &self.layout.task_files {
            let listing = self.listings.get(&file.path);
            if listing.is_none_or(|listing| listing.fault.is_some() && listing.tasks.is_empty()) {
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

/// Whether `validate` checks this file. It skips a task file whose runner may run code to list it.
pub fn is_checked_by_validate(file: &str) -> bool {
    !Runner::of_file(file).is_some_and(|(runner, _)| runner.may_run_code_to_list())
}

impl Session {
    /// Everything that is included now. No process is started for an unchanged task file, and nothing is written.
    pub fn included(&self, relist: Relist) -> Result<Included> {
        self.with_listings(self.workspace.layout(), relist)
    }

    /// What a sync of `kinds` needs. Triggers need no task files, unless an included folder has triggers of its own.
    pub(in crate::workspace) fn included_for(&self, kinds: &[Kind]) -> Result<Included> {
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
        let stored: BTreeMap<String, TaskListing> = self.store.listings()?;
        for file in &included.layout.task_files {
            let mut listing = stored.get(&file.path).cloned();
            if may_ask && workspace.must_list(file, listing.as_mut(), relist) {
                listing = Some(workspace.lister(file).list(file, listing));
            }
            if let Some(listing) = listing {
                included.listings.insert(file.path.clone(), listing);
            }
        }
        included.listings_changed = included.listings != stored;
        Ok(included)
    }
}

impl Workspace {
    fn must_list(
        &self,
        file: &TaskFile,
        listing: Option<&mut TaskListing>,
        relist: Relist,
    ) -> bool {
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

    /// A lister that finds and starts the runner just as a run of one of its tasks will.
    fn lister(&self, file: &TaskFile) -> Lister<'_> {
        Lister {
            root: &self.root,
            surroundings: &self.surroundings,
            environment: Vec::from_iter(self.lenient_env(Some(&file.member.inclusion))),
        }
    }
}
