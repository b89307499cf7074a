//! Paths as the kernel sees them.

use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const LINK_LIMIT: usize = 40;

/// Where a path leads, and the symbolic links on the way.
#[derive(Default)]
pub struct Route {
    pub end: PathBuf,
    pub links: Vec<PathBuf>,
}

impl Route {
    /// Unlike `canonicalize`, this also says where a missing file or a dangling link would be created.
    pub fn of(path: &Path) -> Self {
        let mut route = Self::default();
        route.walk(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
        route
    }

    fn walk(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                Component::RootDir | Component::Prefix(_) => self.end.push(component),
                Component::Normal(name) => {
                    self.end.push(name);
                    if let Some(target) = self
                        .end
                        .read_link()
                        .ok()
                        .filter(|_| self.links.len() < LINK_LIMIT)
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

/// Where a path leads, whether or not a file is there yet.
pub fn destination(path: &Path) -> PathBuf {
    Route::of(path).end
}

pub fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

/// The trees that lie in both sets.
pub fn intersect(ours: &[PathBuf], theirs: &[PathBuf]) -> Vec<PathBuf> {
    let inside = |paths: &[PathBuf], roots| {
        paths
            .iter()
            .filter(|path| is_within(path, roots))
            .cloned()
            .collect()
    };
    let both: [Vec<PathBuf>; 2] = [inside(ours, theirs), inside(theirs, ours)];
    both.concat()
}
