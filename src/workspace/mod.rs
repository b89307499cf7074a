//! The user's folder: finding it, reading its files, and keeping the graph in step with them.

pub mod builtin;
mod catalog;
mod dated;
mod dotenv;
pub mod edit;
pub mod editor_schema;
mod environment;
pub mod include;
mod jitter;
mod journal_access;
mod line_ends;
mod locate;
pub mod mcp_import;
mod mcp_servers;
pub mod model_choice;
mod needs;
mod operations;
mod policy;
pub mod random;
pub mod read;
pub mod scaffold;
mod scan;
mod secrets;
mod session;
pub mod starter;
mod supplies;
mod sync;
pub mod test_case;
#[cfg(test)]
pub mod tests;
mod tests_folder;
pub mod validate;
mod variables;
pub mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use chrono::NaiveDate;

pub use catalog::{Catalog, internal_error};
pub use dated::Dating;
pub use jitter::delay_of;
pub use journal_access::{Embed, JournalAccess, Reader, Remark};
pub use locate::{Purpose, is_workspace, locate, outermost, own_folder_to_make};
pub use operations::{CallersLimits, Operations, Performed};
pub use policy::Policy;
pub use scan::{has_own_file, is_in_a_file};
pub use session::{Session, WhenBroken};
pub use tests_folder::{Known, TestFiles};

use crate::clock::{Timestamp, Zone};
use crate::domain::{Object, Problem, Settings, Severity, Tool};
use crate::error::{Error, Result};
use crate::stamp::Stamper;
use crate::store::Store;
use crate::surroundings::Surroundings;
use crate::{limits, sandbox, text};

pub const SETTINGS_FILE: &str = "tools.yaml";
pub const DOTENV_FILE: &str = ".env";
pub const STATE_VARIABLE: &str = "TOOLS_STATE_DIR";
/// Where the token of `tools serve` comes from: this variable, else this file in the state folder.
pub const TOKEN_VARIABLE: &str = "TOOLS_TOKEN";
pub const TOKEN_FILE: &str = "serve-token";

/// A workspace's place and settings as they were when it was loaded. A long-lived process loads it again.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// Absolute.
    pub root: PathBuf,
    pub settings: Settings,
    pub state_dir: PathBuf,
    /// The zone that days are counted in.
    pub zone: Zone,
    pub surroundings: Surroundings,
    pub policy: Policy,
    pub supplies: Arc<supplies::Supplies>,
    dotenv: OnceLock<Result<dotenv::Dotenv>>,
    settings_stamp: Option<i64>,
    /// What `--var` gave, which wins over an included folder's `vars` too.
    var_overrides: Object,
    /// Only a tree works out `computed`.
    computes: bool,
    /// What `dotenv` must not hand out. Until these are known, it hands out nothing.
    secret_names: Option<Arc<Result<BTreeSet<String>>>>,
}

impl Workspace {
    pub fn load(root: PathBuf, surroundings: &Surroundings) -> Result<Self> {
        let settings_stamp = settings_stamp(&root);
        let (settings, problems) = read_settings(&root);
        if let Some(error) = broken("the settings are broken", &problems) {
            return Err(error);
        }
        let state_dir = match surroundings.path(STATE_VARIABLE) {
            Some(folder) => surroundings
                .absolute(folder)
                .map_err(|error| error.within(STATE_VARIABLE))?,
            None => resolve_path(
                &root,
                settings.state_dir.as_deref().unwrap_or(".tools"),
                surroundings,
            ),
        };
        let zone = settings.timezone.map_or_else(|| surroundings.zone(), Ok)?;
        Ok(Self {
            root,
            settings,
            state_dir,
            zone,
            surroundings: surroundings.clone(),
            policy: Policy::default(),
            supplies: Arc::default(),
            dotenv: OnceLock::new(),
            settings_stamp,
            var_overrides: Object::new(),
            computes: false,
            secret_names: None,
        })
    }

    /// One with no definitions and no settings, for a session in memory.
    pub fn without_files(surroundings: &Surroundings) -> Self {
        let root = PathBuf::from("/nonexistent");
        Self {
            state_dir: root.clone(),
            root,
            settings: Settings::default(),
            zone: surroundings.zone().unwrap_or(Zone::UTC),
            surroundings: surroundings.clone(),
            policy: Policy::default(),
            supplies: Arc::default(),
            dotenv: OnceLock::new(),
            settings_stamp: Some(0),
            var_overrides: Object::new(),
            computes: false,
            secret_names: None,
        }
    }

    /// With its state elsewhere, and without the settings that lead to the user's notes or to a model.
    pub fn for_test(&self, state_dir: PathBuf) -> Self {
        let settings = Settings {
            notes_dir: None,
            notes_append: false,
            cards_dir: None,
            model: None,
            embedding_model: None,
            retention: None,
            ..self.settings.clone()
        };
        Self {
            settings,
            state_dir,
            policy: Policy::TEST,
            ..self.clone()
        }
    }

    pub fn now(&self) -> Timestamp {
        self.surroundings.clock.now()
    }

    pub fn today(&self) -> NaiveDate {
        self.surroundings.clock.today(self.zone)
    }

    fn with_files_unread(&self) -> Self {
        Self {
            supplies: Arc::default(),
            dotenv: OnceLock::new(),
            ..self.clone()
        }
    }

    /// Which file the graph is in now. A process that outlives a change of it would fire slots twice, and
    /// have its own runs taken for dead.
    pub fn graph_identity(&self) -> Option<FileIdentity> {
        identity(&Store::file_in(&self.state_dir))
    }

    /// A path from a definition or the settings: `~` is the home folder, and the rest is relative to the root.
    pub fn path(&self, written: &str) -> PathBuf {
        resolve_path(&self.root, written, &self.surroundings)
    }

    /// A path from a tool's definition. That of an included tool is relative to its folder.
    pub fn path_for(&self, tool: &Tool, written: &str) -> PathBuf {
        resolve_path(&self.folder_of(tool), written, &self.surroundings)
    }

    /// A path from the workspace's root, as the tool must name it in its own folder.
    pub fn path_seen_by(&self, tool: &Tool, path: &str) -> String {
        if tool.folder().is_empty() {
            return path.to_owned();
        }
        let whole = self.path(path);
        let seen = match whole.strip_prefix(self.folder_of(tool)) {
            // A file's name must not become an option.
            Ok(below) if below.to_string_lossy().starts_with('-') => Path::new(".").join(below),
            Ok(below) => below.to_owned(),
            Err(_) => whole,
        };
        seen.to_string_lossy().into_owned()
    }

    pub fn folder_of(&self, tool: &Tool) -> PathBuf {
        match tool.folder() {
            "" => self.root.clone(),
            folder => self.root.join(folder),
        }
    }

    /// What is included now. By the settings that it was loaded with, a long run would take back what has been added since.
    pub fn layout(&self) -> include::Layout {
        if self.settings_stamp.is_none() || self.settings_stamp != settings_stamp(&self.root) {
            let (settings, problems) = read_settings(&self.root);
            if !problems.iter().any(Problem::is_error) {
                return include::Layout::of(&self.root, &settings.include);
            }
        }
        include::Layout::of(&self.root, &self.settings.include)
    }

    pub fn notes_dir(&self) -> Option<PathBuf> {
        self.settings
            .notes_dir
            .as_deref()
            .map(|folder| self.path(folder))
    }

    pub fn cards_dir(&self) -> Option<PathBuf> {
        self.settings
            .cards_dir
            .as_deref()
            .map(|folder| self.path(folder))
    }

    pub fn dotenv(&self) -> Result<&BTreeMap<String, String>> {
        self.dotenv_file().map(|file| &file.values)
    }

    fn dotenv_file(&self) -> Result<&dotenv::Dotenv> {
        self.dotenv
            .get_or_init(|| dotenv::read_if_there(&self.root.join(DOTENV_FILE)))
            .as_ref()
            .map_err(Clone::clone)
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
        let entries = std::fs::read_dir(&self.state_dir).into_iter().flatten();
        let own_files = entries.flatten().filter(is_ours);
        own_files.filter_map(|own| identity(&own.path())).collect()
    }

    /// Whether a path leads to a file of secrets or into the state, by any name or link. The sandboxes' folders are open.
    pub fn is_private(&self, path: &Path) -> bool {
        let end = sandbox::destination(path);
        let state = sandbox::destination(&self.state_dir);
        let is_it = |secrets: &PathBuf| {
            end == sandbox::destination(secrets)
                || identity(path).is_some_and(|file| identity(secrets) == Some(file))
        };
        (end.starts_with(&state) && !end.starts_with(state.join("sandbox")))
            || self.secret_files().iter().any(is_it)
            || self.is_own_state(path)
    }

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
}

/// A device and an inode.
pub type FileIdentity = (u64, u64);

fn identity(path: &Path) -> Option<FileIdentity> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn resolve_path(root: &Path, written: &str, surroundings: &Surroundings) -> PathBuf {
    if let Ok(rest) = Path::new(written).strip_prefix("~")
        && let Some(home) = surroundings.home()
    {
        return home.join(rest);
    }
    root.join(written)
}

/// `None` while it cannot be relied on.
fn settings_stamp(root: &Path) -> Option<i64> {
    match root.join(SETTINGS_FILE).metadata() {
        Ok(about) => Stamper::now().stamp(&about),
        Err(_) => Some(0),
    }
}

fn read_settings(root: &Path) -> (Settings, Vec<Problem>) {
    let path = root.join(SETTINGS_FILE);
    if path.symlink_metadata().is_err() {
        let misnamed =
            Error::broken("this file is not read").hint(format!("rename it to {SETTINGS_FILE}"));
        let problem = root
            .join("tools.yml")
            .exists()
            .then(|| file_problem("tools.yml", Severity::Error, misnamed));
        return (Settings::default(), problem.into_iter().collect());
    }
    match text::read(&path, limits::FILE_BYTES) {
        Ok(text) => read::read_settings(SETTINGS_FILE, &text),
        Err(error) => (
            Settings::default(),
            vec![file_problem(SETTINGS_FILE, Severity::Error, error)],
        ),
    }
}

/// A problem with a file as a whole.
pub fn file_problem(file: &str, severity: Severity, error: Error) -> Problem {
    Problem {
        file: file.to_owned(),
        line: 1,
        column: 1,
        severity,
        message: error.message,
        hint: error.hint,
        source_line: None,
    }
}

/// One error that shows the errors among `problems`, if there are any.
pub fn broken(headline: &str, problems: &[Problem]) -> Option<Error> {
    let errors: Vec<&Problem> = problems
        .iter()
        .filter(|problem| problem.is_error())
        .collect();
    let hint = match errors[..] {
        [] => return None,
        [only] => only.hint.clone(),
        _ => Some("`tools validate` suggests a fix for each".into()),
    };
    let shown: String = errors
        .iter()
        .take(10)
        .map(|problem| format!("\n{problem}"))
        .collect();
    Some(Error::broken(format!("{headline}{shown}")).maybe_hint(hint))
}
