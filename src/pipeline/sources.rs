//! The files that a tool reads and makes.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::render;
use crate::domain::{Template, Tool, Variables};
use crate::error::Result;
use crate::events::glob::{File, FileState, Glob, GlobMatches, GlobPurpose};
use crate::sandbox;
use crate::stop::Stop;
use crate::workspace::Workspace;

/// A tool's `sources` and `generates`, with their templates rendered.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolGlobs {
    /// Where the tool's command runs, and its globs start.
    pub folder: PathBuf,
    pub sources: Vec<String>,
    pub generates: Vec<String>,
    /// The script files that the tool starts. They count as sources.
    pub scripts: BTreeSet<PathBuf>,
}

impl ToolGlobs {
    /// Renders the globs of `tool`. `scripts` is left empty.
    pub fn of(workspace: &Workspace, tool: &Tool, variables: &Variables) -> Result<Self> {
        let rendered = |field: &str, templates: &[Template]| -> Result<Vec<String>> {
            let mut globs = Vec::new();
            for template in templates {
                let given = render::arguments(template, variables);
                globs.extend(given.map_err(|error| error.within(field))?);
            }
            globs.retain(|glob| !glob.is_empty());
            Ok(globs)
        };
        let cwd = match tool.cwd() {
            Some(cwd) => cwd.render(variables).map_err(|error| error.within("cwd"))?,
            None => String::new(),
        };
        Ok(Self {
            folder: workspace.path_for(tool, &cwd),
            sources: rendered("sources", &tool.flow.sources)?,
            generates: rendered("generates", &tool.flow.generates)?,
            scripts: BTreeSet::new(),
        })
    }

    pub fn source_glob(&self, workspace: &Workspace) -> Result<Glob> {
        self.glob(workspace, &self.sources, GlobPurpose::Sources)
            .map_err(|error| error.within("sources"))
    }

    pub fn output_glob(&self, workspace: &Workspace) -> Result<Glob> {
        self.glob(workspace, &self.generates, GlobPurpose::Outputs)
            .map_err(|error| error.within("generates"))
    }

    pub fn script_files(&self) -> impl Iterator<Item = File> {
        let look_at = |path: &PathBuf| Some(File::new(path.clone(), FileState::of(path).ok()?));
        self.scripts.iter().filter_map(look_at)
    }

    fn glob(&self, workspace: &Workspace, globs: &[String], purpose: GlobPurpose) -> Result<Glob> {
        // With no link or `..` at its start, a file has one path whichever glob finds it.
        let folder = sandbox::destination(&self.folder);
        Glob::new(workspace, globs, purpose, |written| {
            if Path::new(written).starts_with("~") {
                return workspace.path(written);
            }
            let mut folder = folder.clone();
            let mut names = Path::new(written).components().peekable();
            while names.next_if_eq(&Component::ParentDir).is_some() {
                folder.pop();
            }
            folder.extend(names);
            folder
        })
    }
}

/// Finds the files that `glob` matches. It fails if one cannot be looked at, since that one may have changed.
pub fn find_all(glob: &Glob, stop: &Stop) -> Result<GlobMatches> {
    let mut found = glob.scan(stop)?;
    match found.unreadable.pop_first() {
        Some((path, why)) => Err(why.within(path.display())),
        None => Ok(found),
    }
}
