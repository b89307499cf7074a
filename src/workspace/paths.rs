//! Resolves the paths that definitions and settings hold, and recognizes a workspace's folder.

use std::path::{Component, Path, PathBuf};

use super::SETTINGS_FILE;
use crate::domain::Kind;
use crate::surroundings::Surroundings;
use crate::{limits, text};

/// Expands a leading `~` to the home folder, and takes any other relative path from `root`.
pub fn resolve_path(root: &Path, written: &str, surroundings: &Surroundings) -> PathBuf {
    if let Ok(rest) = Path::new(written).strip_prefix("~")
        && let Some(home) = surroundings.home()
    {
        return home.join(rest);
    }
    root.join(written)
}

/// Joins `path` to `folder`, dropping any `.` and a trailing `/`. A path that starts with `~` is returned unchanged.
pub fn joined(folder: &str, path: &str) -> String {
    if path.starts_with('~') {
        return path.to_owned();
    }
    let whole = Path::new(folder).join(path);
    let parts = whole.components().filter(|part| *part != Component::CurDir);
    parts.collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Whether `folder` has a `tools.d`, or settings with an `include`. Git keeps no empty folder, so a clone of a
/// workspace that only includes has no `tools.d`.
pub fn is_workspace(folder: &Path) -> bool {
    folder.join(Kind::Tool.folder()).is_dir() || has_includes(folder)
}

fn has_includes(folder: &Path) -> bool {
    let settings = text::read(&folder.join(SETTINGS_FILE), limits::FILE_BYTES);
    settings.is_ok_and(|text| text.lines().any(|line| line.starts_with("include:")))
}
