//! The files that a pattern of `watch` or `sources` matches at this moment.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileState {
    pub size: u64,
    /// Nanoseconds since 1970, as is `touched`.
    pub modified: i64,
    /// When the inode last changed. Unlike `modified`, a copy or a move cannot set it back.
    pub touched: i64,
    /// Stands for its inode and time of birth, since the number of a removed inode is soon used again.
    pub identity: i64,
}

/// By absolute path.
#[derive(Default)]
pub struct Found {
    pub files: BTreeMap<String, FileState>,
    /// Files that no tool could be given, and folders that cannot be looked into.
    pub unusable: BTreeMap<String, Error>,
}

impl FileState {
    pub fn of(path: &Path) -> std::io::Result<Self> {
        let file = path.metadata()?;
        let nanoseconds =
            |whole: i64, part| whole.saturating_mul(1_000_000_000).saturating_add(part);
        let born = file
            .created()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default();
        Ok(Self {
            size: file.len(),
            modified: nanoseconds(file.mtime(), file.mtime_nsec()),
            touched: nanoseconds(file.ctime(), file.ctime_nsec()),
            identity: (file.ino().rotate_left(32) ^ born.as_nanos() as u64).cast_signed(),
        })
    }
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
        let (base, rest) =
            pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let rest = if rest.is_empty() { "*" } else { rest };
        let glob = GlobBuilder::new(rest).literal_separator(true).build();
        Ok(Self {
            base: resolve(base).components().collect(),
            rest: glob
                .map_err(|error| Error::broken(error.to_string()))?
                .compile_matcher(),
            depth: if rest.contains("**") {
                usize::MAX
            } else {
                rest.split('/').count()
            },
            names_hidden: rest.starts_with('.') || rest.contains("/."),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base)
            .is_ok_and(|path| self.rest.is_match(path))
    }

    /// `None` when the folder is not there. `excluded` is never entered.
    pub fn scan(&self, excluded: &Path) -> Result<Option<Found>> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            entry.path() != excluded
                && (self.names_hidden || !(name.starts_with(b".") || name.ends_with(b"~")))
        };
        let mut found = Found::default();
        let walk = WalkDir::new(&self.base)
            .min_depth(1)
            .max_depth(self.depth)
            .follow_links(true);
        for (count, entry) in walk.into_iter().filter_entry(is_wanted).enumerate() {
            if count == limits::WATCHED_FILES {
                return Err(Error::failed(format!(
                    "{} holds over {count} files",
                    self.base.display()
                ))
                .hint("write a narrower pattern"));
            }
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.path() != Some(&self.base) => {
                    // Neither a link to nothing nor a loop hides a file.
                    let cause = error
                        .io_error()
                        .filter(|cause| cause.kind() != ErrorKind::NotFound);
                    if let Some((cause, path)) = cause
                        .zip(error.path())
                        .filter(|(_, path)| self.may_hide_match(path))
                    {
                        let why = Error::failed(format!("it cannot be read: {cause}"));
                        found.unusable.insert(path.display().to_string(), why);
                    }
                    continue;
                }
                Err(error)
                    if error
                        .io_error()
                        .is_some_and(|cause| cause.kind() == ErrorKind::NotFound) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(Error::failed(format!("cannot watch: {error}"))),
            };
            match entry.path().to_str() {
                _ if !(entry.file_type().is_file() && self.matches(entry.path())) => {}
                Some(path) => found
                    .files
                    .extend(FileState::of(entry.path()).map(|file| (path.to_owned(), file))),
                None => {
                    let why = Error::failed("its name is not UTF-8 text").hint("rename it");
                    found.unusable.insert(
                        entry
                            .path()
                            .as_os_str()
                            .as_encoded_bytes()
                            .escape_ascii()
                            .to_string(),
                        why,
                    );
                }
            }
        }
        Ok(Some(found))
    }

    fn may_hide_match(&self, path: &Path) -> bool {
        let depth = path
            .strip_prefix(&self.base)
            .map_or(0, |below| below.components().count());
        depth < self.depth || self.matches(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_in_a_shell() {
        let folder = tempfile::Builder::new().prefix("[odd] ").tempdir().unwrap();
        let root = folder.path();
        for file in [
            "in/a.txt",
            "in/b.md",
            "in/.c.txt",
            "in/a.txt~",
            "in/deep/d.txt",
            "state/e.txt",
        ] {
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
                .unwrap_or_default()
                .files;
            let found: Vec<_> = files
                .keys()
                .map(|path| &path[root.as_os_str().len() + 1..])
                .collect();
            assert_eq!(found, expected, "{pattern}");
        }
    }
}
