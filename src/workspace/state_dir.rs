//! Makes the state folder, and recognizes the files in it by any name or link.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::error::{Error, Result};
use crate::sandbox;
use crate::store::Store;

/// A device and an inode.
pub type FileIdentity = (u64, u64);

impl Workspace {
    /// Makes the state folder on first use: private, and ignored by git.
    pub fn make_state_dir(&self) -> Result<()> {
        let make = || {
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.state_dir)?;
            // A folder that the user chose may hold their own files, which git should go on seeing.
            match std::fs::read_dir(&self.state_dir)?.next() {
                None => std::fs::write(self.state_dir.join(".gitignore"), "*\n"),
                Some(_) => Ok(()),
            }
        };
        make().map_err(|cause: std::io::Error| {
            Error::storage(format!(
                "cannot make the state folder {}: {cause}",
                self.state_dir.display()
            ))
            .hint(
                "set TOOLS_STATE_DIR, or `state_dir` in tools.yaml, to a folder that you can write",
            )
        })
    }

    /// Identifies the file that holds the graph now. A process that went on after that file was replaced would fire
    /// slots twice, and have its own runs taken for dead.
    pub fn graph_identity(&self) -> Option<FileIdentity> {
        identity(&Store::file_in(&self.state_dir))
    }

    /// Whether a path leads to one of our own state files, by any name or link.
    pub fn is_own_state(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| self.own_state_files().contains(&file))
    }

    /// The files on which this process may hold locks.
    pub fn own_state_files(&self) -> Vec<FileIdentity> {
        let is_ours = |entry: &std::fs::DirEntry| {
            ["graph.db", "journal.db", "owners.lock"]
                .iter()
                .any(|name| entry.file_name().to_string_lossy().starts_with(name))
        };
        let Ok(entries) = std::fs::read_dir(&self.state_dir) else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter(is_ours)
            .filter_map(|entry| identity(&entry.path()))
            .collect()
    }

    /// Whether a path leads to a file of secrets or into the state folder, by any name or link. The sandboxes' folders
    /// do not count.
    pub fn is_private(&self, path: &Path) -> bool {
        let end = sandbox::destination(path);
        let state = sandbox::destination(&self.state_dir);
        let is_same_file = |secrets: &PathBuf| {
            sandbox::is_same_path(&end, &sandbox::destination(secrets))
                || identity(path).is_some_and(|file| identity(secrets) == Some(file))
        };
        (sandbox::is_inside(&end, &state) && !sandbox::is_inside(&end, &state.join("sandbox")))
            || self.secret_files().iter().any(is_same_file)
            || self.is_own_state(path)
    }
}

fn identity(path: &Path) -> Option<FileIdentity> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
