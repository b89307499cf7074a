//! Finds the task files of a project, for `init`.

use std::collections::BTreeSet;
use std::path::Path;

use super::layout::Layout;
use super::listing::Lister;
use super::{Runner, definition, task_files_in};
use crate::domain::{Include, Name};
use crate::surroundings::Surroundings;
use crate::workspace::{is_workspace, joined};

/// How far below the root a monorepo keeps its packages.
const DEPTH: usize = 2;

/// Folders that hold other people's projects, or no project.
const SKIPPED_FOLDERS: [&str; 9] = [
    "build",
    "dist",
    "examples",
    "fixtures",
    "node_modules",
    "target",
    "testdata",
    "third_party",
    "vendor",
];

/// What `include` should say. A file gets an `as` if one of its tasks would clash with `taken`, or with an earlier file's.
pub fn discover(
    root: &Path,
    surroundings: &Surroundings,
    mut taken: BTreeSet<Name>,
) -> Vec<Include> {
    let lister = Lister {
        root,
        surroundings,
        environment: Vec::new(),
    };
    let mut includes = Vec::new();
    let mut covered = BTreeSet::new();
    for path in candidates(root) {
        // A file that another one includes by itself is listed with that.
        if covered.contains(&path) {
            continue;
        }
        let mut include = Include {
            path,
            namespace: None,
        };
        let layout = Layout::of(root, std::slice::from_ref(&include));
        if let Some(file) = layout.task_files.first() {
            let listing = lister.list(file, None);
            if file.runner != Runner::Npm {
                covered.extend(listing.sources_in(root, ""));
            }
            let tools = definition::of_tasks(file, &listing.tasks, &[]);
            let names: Vec<Name> = tools.into_iter().flatten().map(|task| task.name).collect();
            if names.iter().any(|name| taken.contains(name)) {
                let program = Name::from_parts([file.runner.program()]);
                include.namespace =
                    program.and_then(|program| file.member.qualified(&program).ok());
            } else {
                taken.extend(names);
            }
        }
        includes.push(include);
    }
    includes
}

/// The paths of the project's task files, those in the root first. A root that is not itself a project may hold many
/// projects, so it is not searched.
fn candidates(root: &Path) -> Vec<String> {
    let mut paths: Vec<String> = task_files_in(root).into_iter().map(String::from).collect();
    if paths.is_empty() && !root.join(".git").exists() {
        return paths;
    }
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir()
            && !name.starts_with('.')
            && !SKIPPED_FOLDERS.contains(&&*name)
            && !entry.path().join(".git").exists()
            && !is_workspace(entry.path())
    };
    let walk = walkdir::WalkDir::new(root).min_depth(1).max_depth(DEPTH);
    let folders = walk.sort_by_file_name().into_iter().filter_entry(is_own);
    for folder in folders.flatten() {
        let below = folder.path().strip_prefix(root).ok().and_then(Path::to_str);
        if let Some(below) = below {
            let files = task_files_in(folder.path());
            paths.extend(files.into_iter().map(|file| joined(below, file)));
        }
    }
    paths
}
