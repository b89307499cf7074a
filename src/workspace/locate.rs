//! Finds the root of the workspace that a command works on.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::include::{Layout, task_files_in};
use super::{SETTINGS_FILE, is_workspace};
use crate::error::{Context, Error, Result};
use crate::surroundings::Surroundings;

/// What the workspace is wanted for, which decides whether another user's is accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LocatePurpose {
    Use,
    /// Validation runs nothing, so the files may belong to anybody.
    Validate,
}

/// The workspace's root: `-C`, else `TOOLS_HOME`, else the nearest ancestor with `tools.d/`, else the user's own.
pub fn locate(
    chosen: Option<&Path>,
    purpose: LocatePurpose,
    surroundings: &Surroundings,
) -> Result<PathBuf> {
    if let Some(folder) = chosen.or(surroundings.path("TOOLS_HOME")) {
        if !is_workspace(folder) {
            let why = if folder.is_dir() {
                "has no tools.d folder"
            } else {
                "is not a folder"
            };
            let hint = format!(
                "`tools init -C {}` makes a workspace there",
                folder.display()
            );
            return Err(Error::usage(format!("{} {why}", folder.display())).hint(hint));
        }
        return folder
            .canonicalize()
            .map(|folder| outermost(&folder))
            .context(|| format!("cannot open {}", folder.display()));
    }
    let current = surroundings.folder().unwrap_or(Path::new(""));
    if let Some(ancestor) = current.ancestors().find(|folder| is_workspace(folder)) {
        if purpose == LocatePurpose::Use && belongs_to_another_user(ancestor) {
            return Err(Error::usage(format!(
                "the workspace at {} belongs to another user",
                ancestor.display()
            ))
            .hint(format!(
                "if you trust its files, say so with `-C {}`",
                ancestor.display()
            )));
        }
        return Ok(outermost(ancestor));
    }
    let personal = personal_folder(surroundings).filter(|folder| is_workspace(folder));
    personal
        .and_then(|folder| folder.canonicalize().ok())
        .ok_or_else(|| {
            let hint = match task_files_in(current).join(" and ") {
                files if files.is_empty() => "`tools init` makes one here".to_owned(),
                files => format!("`tools init` makes one here, with the tasks of {files}"),
            };
            Error::usage("there is no workspace here: no tools.d folder in this folder or above it")
                .hint(format!("{hint}; `-C DIR` or TOOLS_HOME chooses another"))
        })
}

/// Where the user's own workspace belongs, if there is none and the surroundings lead to no other.
pub fn own_folder_to_make(surroundings: &Surroundings) -> Option<PathBuf> {
    let current = surroundings.folder().unwrap_or(Path::new(""));
    if surroundings.path("TOOLS_HOME").is_some() || current.ancestors().any(is_workspace) {
        return None;
    }
    personal_folder(surroundings).filter(|folder| !is_workspace(folder))
}

fn personal_folder(surroundings: &Surroundings) -> Option<PathBuf> {
    match surroundings.path("XDG_CONFIG_HOME") {
        Some(config) => Some(config.join("tools")),
        None => Some(surroundings.home()?.join(".config/tools")),
    }
}

/// The workspace that `folder` is part of: its own, unless one above includes it.
pub fn outermost(folder: &Path) -> PathBuf {
    let mut root = folder;
    for above in folder.ancestors().skip(1) {
        if !above.join(SETTINGS_FILE).is_file() || belongs_to_another_user(above) {
            continue;
        }
        let folders = Layout::read(above).folders;
        if folders
            .iter()
            .any(|member| above.join(&member.inclusion.folder) == root)
        {
            root = above;
        }
    }
    root.to_owned()
}

/// Whether another user owns the folder or its definitions. Anyone can leave a `tools.d` in a shared folder such as
/// /tmp. Root's files are trusted, as they must be.
fn belongs_to_another_user(root: &Path) -> bool {
    let user = nix::unistd::geteuid().as_raw();
    let is_foreign = |path: &Path| {
        path.symlink_metadata()
            .is_ok_and(|file| file.uid() != user && file.uid() != 0)
    };
    is_foreign(root)
        || ["tools.d", "triggers.d", SETTINGS_FILE]
            .iter()
            .any(|name| is_foreign(&root.join(name)))
}
