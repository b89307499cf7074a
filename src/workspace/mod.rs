//! The user's folder: finding it, reading its files, and keeping the graph in step with them.

pub mod builtin;
mod catalog;
mod dated;
mod dotenv;
pub mod edit;
pub mod editor_schema;
mod environment;
mod file_format;
pub mod include;
mod jitter;
mod journal_access;
mod lazy_values;
mod locate;
mod lookup;
pub mod mcp_import;
mod mcp_servers;
pub mod model_choice;
mod needs;
mod operations;
mod outdated;
mod paths;
mod policy;
mod problems;
pub mod random;
pub mod read;
pub mod scaffold;
mod scan;
mod secrets;
mod session;
mod settings_file;
pub mod starter;
mod state_dir;
mod sync;
pub mod test_case;
#[cfg(test)]
pub mod tests;
mod tests_folder;
pub mod validate;
mod variables;
pub mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use chrono::NaiveDate;

pub use catalog::{Catalog, internal_error};
pub use dated::RelativeDates;
pub use jitter::delay_of;
pub use journal_access::{Embed, JournalReader, QueryNotice};
pub use locate::{LocatePurpose, locate, outermost, own_folder_to_make};
pub use lookup::WhenBroken;
pub use operations::{CallersLimits, OperationResult};
pub use outdated::{Outdated, outdated};
use paths::resolve_path;
pub use paths::{is_workspace, joined};
pub use policy::Policy;
pub use problems::{broken, file_problem};
pub use scan::{has_own_file, is_in_a_file};
pub use session::{JournalAccess, Operations, Session};
use settings_file::{read_settings, settings_stamp};
pub use state_dir::FileIdentity;
pub use tests_folder::{KnownNames, TestFiles};

use crate::clock::{Timestamp, Zone};
use crate::domain::{Kind, Object, Problem, Settings, Tool, Word};
use crate::error::Result;
use crate::surroundings::Surroundings;
use crate::when;

pub const SETTINGS_FILE: &str = "tools.yaml";
pub const DOTENV_FILE: &str = ".env";
pub const STATE_VARIABLE: &str = "TOOLS_STATE_DIR";
/// The token of `tools serve` comes from this variable, or else from `TOKEN_FILE` in the state folder.
pub const TOKEN_VARIABLE: &str = "TOOLS_TOKEN";
pub const TOKEN_FILE: &str = "serve-token";

/// A workspace's folder and settings as they were when it was loaded. A long-lived process loads it again.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// An absolute path.
    pub root: PathBuf,
    pub settings: Settings,
    pub state_dir: PathBuf,
    /// The zone that days are counted in.
    pub zone: Zone,
    pub surroundings: Surroundings,
    pub policy: Policy,
    pub lazy_values: Arc<lazy_values::LazyValues>,
    dotenv: OnceLock<Result<dotenv::Dotenv>>,
    settings_stamp: Option<i64>,
    /// What `--var` gave, which wins over an included folder's `vars` too.
    var_overrides: Object,
    /// Whether the scripts under `computed` may run, which they do only for a tree of runs.
    computes: bool,
    /// The names that the `dotenv` files must not hand out as ordinary variables. While this is `None`, they hand out
    /// nothing.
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
        let zone = match settings.timezone {
            Some(zone) => zone,
            None => surroundings.zone()?,
        };
        Ok(Self {
            root,
            settings,
            state_dir,
            zone,
            surroundings: surroundings.clone(),
            policy: Policy::default(),
            lazy_values: Arc::default(),
            dotenv: OnceLock::new(),
            settings_stamp,
            var_overrides: Object::new(),
            computes: false,
            secret_names: None,
        })
    }

    /// A workspace with no definitions and no settings, for a session in memory.
    pub fn without_files(surroundings: &Surroundings) -> Self {
        let root = PathBuf::from("/nonexistent");
        Self {
            state_dir: root.clone(),
            root,
            settings: Settings::default(),
            zone: surroundings.zone().unwrap_or(Zone::UTC),
            surroundings: surroundings.clone(),
            policy: Policy::default(),
            lazy_values: Arc::default(),
            dotenv: OnceLock::new(),
            settings_stamp: Some(0),
            var_overrides: Object::new(),
            computes: false,
            secret_names: None,
        }
    }

    /// A copy for `tools test`: its state is in `state_dir`, and it lacks the settings that lead to the user's notes
    /// or to a model.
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

    /// Reads the time in the past that was given for an option such as `--since`, in the workspace's zone.
    pub fn past_time(&self, option: &str, text: Option<&str>) -> Result<Option<Timestamp>> {
        let Some(text) = text else {
            return Ok(None);
        };
        when::parse(option, text, self.zone, self.surroundings.clock).map(Some)
    }

    /// A copy that will read `.env` and fetch its secrets again.
    fn with_files_unread(&self) -> Self {
        Self {
            lazy_values: Arc::default(),
            dotenv: OnceLock::new(),
            ..self.clone()
        }
    }

    /// Resolves a path from a definition or the settings: `~` is the home folder, and the rest is relative to the
    /// root.
    pub fn path(&self, written: &str) -> PathBuf {
        resolve_path(&self.root, written, &self.surroundings)
    }

    /// Resolves a path from a tool's definition. An included tool's paths are relative to its own folder.
    pub fn path_for(&self, tool: &Tool, written: &str) -> PathBuf {
        resolve_path(&self.folder_of(tool), written, &self.surroundings)
    }

    /// Converts a path from the workspace's root into one that works from the tool's own folder.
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

    /// What the settings on the disk include now. If a long run used the settings that it started with, its sync would
    /// remove whatever has been included since.
    pub fn layout(&self) -> include::Layout {
        if self.settings_stamp.is_none() || self.settings_stamp != settings_stamp(&self.root) {
            let (settings, problems) = read_settings(&self.root);
            if !problems.iter().any(Problem::is_error) {
                return include::Layout::of(&self.root, &settings.include);
            }
        }
        include::Layout::of(&self.root, &self.settings.include)
    }

    /// The files and folders that define what runs: task files, definition folders and settings.
    pub fn definition_places(&self) -> Vec<PathBuf> {
        let layout = self.layout();
        let mut places: Vec<PathBuf> = layout
            .task_files
            .iter()
            .map(|file| self.root.join(&file.path))
            .collect();
        let included = layout
            .folders
            .iter()
            .map(|member| member.inclusion.folder.as_str());
        for folder in included.chain([""]) {
            let folder = self.root.join(folder);
            places.extend(Kind::ALL.iter().map(|kind| folder.join(kind.folder())));
            places.push(folder.join(SETTINGS_FILE));
        }
        places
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
}
