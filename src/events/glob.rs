//! The files that a `watch` pattern matches at this moment.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileState {
    pub size: u64,
    /// Nanoseconds since 1970, as is `touched`.
    pub modified: i64,
    /// When the inode last changed. Unlike `modified`, a copy or a move cannot set it back.
    pub touched: i64,
}

pub struct Glob {
    /// The leading folders that have no wildcard.
    base: PathBuf,
    rest: GlobMatcher,
    depth: usize,
    names_hidden: bool,
}

impl Glob {
    /// `resolve` makes a written path absolute.
    pub fn new(pattern: &str, resolve: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let wildcard = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
        let (base, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let rest = if rest.is_empty() { "*" } else { rest };
        let glob = GlobBuilder::new(rest).literal_separator(true).build();
        Ok(Self {
            base: resolve(base).components().collect(),
            rest: glob.map_err(|error| Error::broken(format!("watch: {error}")))?.compile_matcher(),
            depth: if rest.contains("**") { usize::MAX } else { rest.split('/').count() },
            names_hidden: rest.starts_with('.') || rest.contains("/."),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|path| self.rest.is_match(path))
    }

    /// By absolute path; `None` when the folder is not there. `excluded` is never entered.
    pub fn scan(&self, excluded: &Path) -> Result<Option<BTreeMap<String, FileState>>> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            entry.path() != excluded
                && (self.names_hidden || !(name.starts_with(b".") || name.ends_with(b"~")))
        };
        let mut files = BTreeMap::new();
        let walk = WalkDir::new(&self.base).min_depth(1).max_depth(self.depth).follow_links(true);
        for (count, entry) in walk.into_iter().filter_entry(is_wanted).enumerate() {
            if count == limits::WATCHED_FILES {
                return Err(Error::failed(format!("{} holds over {count} files", self.base.display()))
                    .hint("watch a narrower pattern"));
            }
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.path() != Some(&self.base) => continue,
                Err(error) if error.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => {
                    return Ok(None);
                }
                Err(error) => return Err(Error::failed(format!("cannot watch: {error}"))),
            };
            let is_match = entry.file_type().is_file() && self.matches(entry.path());
            if is_match && let (Some(path), Ok(metadata)) = (entry.path().to_str(), entry.metadata()) {
                let nanoseconds = |whole: i64, part| whole.saturating_mul(1_000_000_000).saturating_add(part);
                let modified = nanoseconds(metadata.mtime(), metadata.mtime_nsec());
                let touched = nanoseconds(metadata.ctime(), metadata.ctime_nsec());
                files.insert(path.to_owned(), FileState { size: metadata.len(), modified, touched });
            }
        }
        Ok(Some(files))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_in_a_shell() {
        let folder = tempfile::Builder::new().prefix("[odd] ").tempdir().unwrap();
        let root = folder.path();
        for file in ["in/a.txt", "in/b.md", "in/.c.txt", "in/a.txt~", "in/deep/d.txt", "state/e.txt"] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(root.join("in"), root.join("in/loop")).unwrap();
        for (pattern, expected) in [
            ("in/*.txt", &["in/a.txt"][..]),
            ("./in/", &["in/a.txt", "in/b.md"]),
            ("**/*.txt", &["in/a.txt", "in/deep/d.txt"]),
            ("in/.*", &["in/.c.txt"]),
            ("in/b.md", &["in/b.md"]),
            ("absent/*", &[]),
        ] {
            let files = Glob::new(pattern, |path| root.join(path))
                .unwrap()
                .scan(&root.join("state"))
                .unwrap()
                .unwrap_or_default();
            let found: Vec<_> = files.keys().map(|path| &path[root.as_os_str().len() + 1..]).collect();
            assert_eq!(found, expected, "{pattern}");
        }
    }
}
