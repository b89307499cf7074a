//! Finds the task files in one folder.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Runner, package};

/// The file that each runner would take in `folder`.
pub fn task_files_in(folder: &Path) -> Vec<&'static str> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    // A file system that ignores case would answer to every spelling.
    let names: BTreeSet<_> = entries.map(|entry| entry.file_name()).collect();
    let is_there = |file: &&str| {
        let first = file.split('/').next().unwrap_or(file);
        names.contains(std::ffi::OsStr::new(first)) && folder.join(file).is_file()
    };
    let mut files = Vec::new();
    for runner in Runner::ALL {
        let has_no_scripts = || package::list(folder).is_ok_and(|list| list.tasks.is_empty());
        if let Some(file) = runner.usual_files().iter().copied().find(is_there)
            && !(runner == Runner::Npm && has_no_scripts())
        {
            files.push(file);
        }
    }
    files
}
