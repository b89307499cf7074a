//! The folders and task files that `include` names, and those that their own `tools.yaml` name in turn.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Runner;
use crate::domain::{Include, Inclusion, Kind, Name, Problem, Settings, Severity, Template};
use crate::error::{Error, Result};
use crate::sandbox;
use crate::workspace::environment::FOLDER_VARIABLE;
use crate::workspace::read::WorkspaceMember;
use crate::workspace::{SETTINGS_FILE, broken, file_problem, is_workspace, joined, read_settings};

#[derive(Default)]
pub struct Layout {
    pub folders: Vec<Arc<WorkspaceMember>>,
    pub task_files: Vec<TaskFile>,
    /// Each path that cannot be included, and why.
    pub faults: Vec<(String, Error)>,
    pub warnings: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct TaskFile {
    /// The path from the workspace's root.
    pub path: String,
    pub runner: Runner,
    pub member: Arc<WorkspaceMember>,
}

impl Layout {
    pub fn of(root: &Path, includes: &[Include]) -> Self {
        let mut layout = Self::default();
        if !includes.is_empty() {
            let mut seen = root.canonicalize().into_iter().collect();
            layout.add_all(root, &WorkspaceMember::default(), includes, &mut seen);
        }
        layout
    }

    /// The layout that the settings on the disk describe.
    pub fn read(root: &Path) -> Self {
        Self::of(root, &read_settings(root).0.include)
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.task_files.is_empty() && self.faults.is_empty()
    }

    pub fn has_triggers(&self, root: &Path) -> bool {
        let has_files = |member: &Arc<WorkspaceMember>| {
            let folder = root.join(member.folder_of(Kind::Trigger));
            std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
        };
        self.folders.iter().any(has_files)
    }

    /// The included folder whose `tools.d` or `triggers.d` holds `file`.
    pub fn folder_holding(&self, kind: Kind, file: &str) -> Option<&Arc<WorkspaceMember>> {
        let holds =
            |member: &&Arc<WorkspaceMember>| Path::new(file).starts_with(member.folder_of(kind));
        self.folders.iter().find(holds)
    }

    /// The innermost included folder that `place` is in.
    pub fn folder_at(&self, root: &Path, place: &Path) -> Option<&Arc<WorkspaceMember>> {
        self.folders
            .iter()
            .filter(|member| sandbox::is_inside(place, &root.join(&member.inclusion.folder)))
            .max_by_key(|member| member.inclusion.folder.len())
    }

    /// The namespaces that a short name may be in for someone in `folder`, innermost first.
    pub fn namespaces_at(&self, root: &Path, folder: &Path) -> Vec<Name> {
        let of_tasks = self.task_files.iter().map(|file| &file.member);
        let mut members: Vec<&Arc<WorkspaceMember>> = self.folders.iter().chain(of_tasks).collect();
        members.retain(|member| {
            let own = &member.inclusion.folder;
            !own.is_empty() && sandbox::is_inside(folder, &root.join(own))
        });
        members.sort_by_key(|member| std::cmp::Reverse(member.inclusion.folder.len()));
        members
            .iter()
            .filter_map(|member| member.namespace())
            .cloned()
            .collect()
    }

    fn add_all(
        &mut self,
        root: &Path,
        parent: &WorkspaceMember,
        includes: &[Include],
        seen: &mut BTreeSet<PathBuf>,
    ) {
        let settings_file = joined(&parent.inclusion.folder, SETTINGS_FILE);
        for include in includes {
            let path = joined(&parent.inclusion.folder, &include.path);
            let real = root.join(&path).canonicalize();
            if real.is_ok_and(|real| !seen.insert(real)) {
                let error = format!("{} is part of the workspace already", include.path);
                let error = Error::broken(error).hint("remove it from `include`");
                self.warn(&settings_file, error);
            } else if let Err(error) = self.add(root, parent, include, &path, seen) {
                self.faults.push((path, error));
            }
        }
    }

    fn add(
        &mut self,
        root: &Path,
        parent: &WorkspaceMember,
        include: &Include,
        path: &str,
        seen: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        let place = root.join(path);
        let about = place.metadata().map_err(|cause| {
            Error::broken(format!("it is included, but cannot be read: {cause}"))
                .hint(format!("correct `include` in {SETTINGS_FILE}"))
        })?;
        if about.is_dir() {
            return self.add_folder(root, parent, include, path, seen);
        }
        let written = joined("", &include.path);
        let task_file = if about.is_file() {
            Runner::of_file(&written)
        } else {
            None
        };
        let Some((runner, folder)) = task_file else {
            let hint = "include a justfile, a Taskfile.yml, a mise.toml, a package.json, or a folder with a tools.d";
            return Err(Error::broken("it is included, but is no task file").hint(hint));
        };
        let mut member = nested_member(parent, include, folder)?;
        member.inclusion.task_file = Some(path.to_owned());
        self.task_files.push(TaskFile {
            path: path.to_owned(),
            runner,
            member: Arc::new(member),
        });
        Ok(())
    }

    fn add_folder(
        &mut self,
        root: &Path,
        parent: &WorkspaceMember,
        include: &Include,
        path: &str,
        seen: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        let place = root.join(path);
        if !is_workspace(&place) {
            let hint = match super::task_files_in(&place).first() {
                Some(file) => format!("name its task file: {}", joined(&include.path, file)),
                None => format!("`tools init --empty -C {path}` makes one"),
            };
            return Err(Error::broken("it is included, but has no tools.d folder").hint(hint));
        }
        let settings_file = joined(path, SETTINGS_FILE);
        let (settings, mut problems) = read_settings(&place);
        for problem in &mut problems {
            problem.file = joined(path, &problem.file);
        }
        if let Some(error) = broken("its settings are broken", &problems) {
            return Err(error);
        }
        self.warnings.extend(problems);
        for name in ignored_settings(&settings) {
            let error = format!("`{name}` has no effect in an included folder");
            let hint = format!("put it in the workspace's own {SETTINGS_FILE}");
            self.warn(&settings_file, Error::broken(error).hint(hint));
        }

        let mut member = nested_member(parent, include, &include.path)?;
        if member.namespaces == parent.namespaces {
            return Err(no_namespace());
        }
        inherit(&mut member.inclusion, &settings, &include.path);
        let member = Arc::new(member);
        self.folders.push(Arc::clone(&member));
        self.add_all(root, &member, &settings.include, seen);
        Ok(())
    }

    fn warn(&mut self, file: &str, error: Error) {
        self.warnings
            .push(file_problem(file, Severity::Warning, error));
    }
}

/// The member for what `parent` includes from `folder`, which is relative to the parent's own folder.
fn nested_member(
    parent: &WorkspaceMember,
    include: &Include,
    folder: &str,
) -> Result<WorkspaceMember> {
    let mut member = parent.clone();
    member.inclusion.folder = joined(&parent.inclusion.folder, folder);
    let own = match &include.namespace {
        Some(chosen) => Some(chosen.clone()),
        None if joined("", folder).is_empty() => None,
        None => Some(Name::from_parts(folder.split('/')).ok_or_else(no_namespace)?),
    };
    if let Some(own) = own {
        member.namespaces.insert(0, parent.qualified(&own)?);
    }
    Ok(member)
}

fn no_namespace() -> Error {
    Error::broken("its path gives no namespace").hint("include it as {path: PATH, as: NAME}")
}

/// Adds an included folder's own settings to `inclusion`, so that its tools see what they saw while it was a workspace
/// by itself.
fn inherit(inclusion: &mut Inclusion, settings: &Settings, written: &str) {
    let folder = inclusion.folder.clone();
    inclusion.vars.extend(settings.vars.clone());
    for (risk, own) in &settings.approval_defaults {
        let default = inclusion.approval_defaults.entry(*risk).or_insert(*own);
        *default = (*default).max(*own);
    }
    let files = settings.dotenv.iter().map(|file| joined(&folder, file));
    inclusion.dotenv.extend(files);
    let mut own_folder = Template::literal(&joined("", written));
    if !written.starts_with('/') {
        let below = own_folder.source();
        own_folder = Template::new(format!("{{{{ env.{FOLDER_VARIABLE} }}}}/{below}"));
    }
    let own_folder = [(FOLDER_VARIABLE.to_owned(), own_folder)];
    let env = inclusion.env.then(&own_folder.into_iter().collect());
    inclusion.env = env.then(&settings.env);
}

/// The names of the settings that an included folder has and its tools may count on, but that only the whole workspace
/// can have.
fn ignored_settings(settings: &Settings) -> impl Iterator<Item = &'static str> {
    let is_set = [
        ("budget", !settings.budget.is_empty()),
        ("computed", !settings.computed.is_empty()),
        ("mcp_servers", !settings.mcp_servers.is_empty()),
        ("model", settings.model.is_some()),
        ("notes_dir", settings.notes_dir.is_some()),
        ("providers", !settings.providers.is_empty()),
        ("secrets", !settings.secrets.is_empty()),
        ("timezone", settings.timezone.is_some()),
    ];
    is_set
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(name, _)| name)
}
