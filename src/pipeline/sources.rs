//! The files that a tool's `sources` or `generates` match.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::domain::{Template, Tool, Variables};
use crate::error::Result;
use crate::events::glob::{FileState, Glob};
use crate::workspace::Workspace;

/// By absolute path.
pub type Files = BTreeMap<String, FileState>;

/// Globs as their templates came out. One that starts with `!` leaves out what those before it matched.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Patterns {
    folder: PathBuf,
    globs: Vec<String>,
}

impl Patterns {
    /// They start from where the tool's command runs.
    pub fn of(
        workspace: &Workspace,
        tool: &Tool,
        globs: &[Template],
        variables: &Variables,
    ) -> Result<Self> {
        let cwd = tool
            .cwd()
            .map(|cwd| cwd.render(variables))
            .transpose()?
            .unwrap_or_default();
        let globs = globs
            .iter()
            .map(|glob| super::render::arguments(glob, variables))
            .collect::<Result<Vec<_>>>()?;
        let globs = globs
            .concat()
            .into_iter()
            .filter(|glob| !glob.is_empty())
            .collect();
        Ok(Self {
            folder: workspace.path(&cwd),
            globs,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    pub fn files(&self, workspace: &Workspace) -> Result<Files> {
        let mut files = Files::new();
        for glob in &self.globs {
            match glob.strip_prefix('!') {
                Some(unwanted) => {
                    let unwanted = self.glob(workspace, unwanted)?;
                    files.retain(|path, _| !unwanted.matches(Path::new(path)));
                }
                None => files.append(&mut self.matches(workspace, glob)?),
            }
        }
        Ok(files)
    }

    /// Whether each of them names something that is there.
    pub fn all_exist(&self, workspace: &Workspace) -> Result<bool> {
        for glob in self.globs.iter().filter(|glob| !glob.starts_with('!')) {
            if !self.path(workspace, glob).exists() && self.matches(workspace, glob)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn path(&self, workspace: &Workspace, written: &str) -> PathBuf {
        if written.starts_with('~') {
            workspace.path(written)
        } else {
            self.folder.join(written).components().collect()
        }
    }

    /// A folder stands for all that is in it.
    fn glob(&self, workspace: &Workspace, glob: &str) -> Result<Glob> {
        let below = if self.path(workspace, glob).is_dir() {
            "/**"
        } else {
            ""
        };
        Glob::new(&format!("{}{below}", glob.trim_end_matches('/')), |base| {
            self.path(workspace, base)
        })
    }

    fn matches(&self, workspace: &Workspace, glob: &str) -> Result<Files> {
        let path = self.path(workspace, glob);
        if let Some(file) = FileState::of(&path).ok().filter(|_| path.is_file()) {
            return Ok(Files::from([(path.to_string_lossy().into_owned(), file)]));
        }
        let found = self
            .glob(workspace, glob)?
            .scan(&workspace.state_dir)?
            .unwrap_or_default();
        // A file that cannot be looked at may have changed.
        found
            .unusable
            .into_iter()
            .next()
            .map_or(Ok(found.files), |(path, why)| Err(why.within(path)))
    }
}
