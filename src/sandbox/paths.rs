//! Resolves paths as the kernel does.

use std::path::{Component, Path, PathBuf};

use super::case::is_inside;

/// As many links as Linux follows in one path.
const LINK_LIMIT: usize = 40;

/// Where a path leads, and the symbolic links on the way.
#[derive(Default)]
pub struct ResolvedPath {
    pub end: PathBuf,
    pub links: Vec<PathBuf>,
}

impl ResolvedPath {
    /// Follows the links in `path`. Unlike `canonicalize`, this also finds where a missing file or a dangling link's target
    /// would be created.
    pub fn of(path: &Path) -> Self {
        let mut resolved = Self::default();
        resolved.walk(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
        resolved
    }

    fn walk(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    self.end.pop();
                }
                Component::RootDir | Component::Prefix(_) => self.end.push(component),
                Component::Normal(name) => {
                    self.end.push(name);
                    if self.links.len() < LINK_LIMIT
                        && let Ok(target) = self.end.read_link()
                    {
                        self.links.push(self.end.clone());
                        self.end.pop();
                        self.walk(&target);
                    }
                }
            }
        }
    }
}

/// Returns where a path leads, whether or not a file is there yet.
pub fn destination(path: &Path) -> PathBuf {
    ResolvedPath::of(path).end
}

pub fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| is_inside(path, root))
}

/// Given two lists of folders, returns the folders whose content lies within both lists.
pub fn intersect(ours: &[PathBuf], theirs: &[PathBuf]) -> Vec<PathBuf> {
    let ours_within = ours.iter().filter(|path| is_within(path, theirs));
    let theirs_within = theirs.iter().filter(|path| is_within(path, ours));
    ours_within.chain(theirs_within).cloned().collect()
}
