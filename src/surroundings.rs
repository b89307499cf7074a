//! What this process was started with: its variables, its working folder and its clock.
//!
//! `cli::main` reads them once and passes them down, so a test can choose its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::unistd::{User, getuid};

use crate::clock::{self, Clock, Zone};
use crate::error::{Error, Result};

/// Sets the time at which the clock starts.
pub const NOW_VARIABLE: &str = "TOOLS_NOW";

/// Clones are cheap. The default has no variables and no folder, and the system's clock.
#[derive(Clone, Default)]
pub struct Surroundings {
    variables: Arc<BTreeMap<OsString, OsString>>,
    folder: Option<Arc<Path>>,
    pub clock: Clock,
}

impl Surroundings {
    #[expect(clippy::disallowed_methods, reason = "this is their one home")]
    pub fn of_this_process() -> Result<Self> {
        Self::new(std::env::vars_os(), std::env::current_dir().ok())
    }

    /// Fails when `TOOLS_NOW` is malformed.
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
        folder: Option<PathBuf>,
    ) -> Result<Self> {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        let mut surroundings = Self {
            variables: Arc::new(variables.collect()),
            folder: folder.map(Arc::from),
            clock: Clock::SYSTEM,
        };
        if let Some(text) = surroundings.non_empty(NOW_VARIABLE) {
            let start = clock::parse_timestamp(text).map_err(|error| error.within(NOW_VARIABLE))?;
            surroundings.clock = Clock::starting_at(start);
        }
        Ok(surroundings)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    pub fn variable_os(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        Some(value)
    }

    /// A variable as text. A value that is not UTF-8 counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variable_os(name)?.to_str()
    }

    /// Like `variable`, and an empty value counts as none too.
    pub fn non_empty(&self, name: &str) -> Option<&str> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    /// A variable that names a file or a folder. An empty value counts as none.
    pub fn path(&self, name: &str) -> Option<&Path> {
        let value = self.variable_os(name).filter(|value| !value.is_empty())?;
        Some(Path::new(value))
    }

    /// The working folder. There is none when it has been removed.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// `path` as seen from the working folder, without following links.
    pub fn absolute(&self, path: &Path) -> Result<PathBuf> {
        let whole = self.folder().unwrap_or(Path::new("")).join(path);
        if whole.is_relative() {
            return Err(Error::failed("the working folder is no longer there"));
        }
        Ok(whole.components().collect())
    }

    /// `HOME`, else the home folder of the user's account.
    pub fn home(&self) -> Option<PathBuf> {
        match self.path("HOME") {
            Some(home) => Some(home.to_owned()),
            None => Some(User::from_uid(getuid()).ok()??.dir),
        }
    }

    /// The zone that `TZ` names, else the system's, else UTC.
    pub fn zone(&self) -> Result<Zone> {
        clock::system_zone(self.variable("TZ"))
    }
}

/// The variables may hold secrets, so they are left out.
impl std::fmt::Debug for Surroundings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Surroundings")
            .field("folder", &self.folder)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
