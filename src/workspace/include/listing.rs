//! The tasks of one file as its runner last listed them, and whether that still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::TaskFile;
use super::runner::{ListedTask, TaskList};
use super::{package, related};
use crate::error::{Error, Result};
use crate::process::{self, CapturedCommand};
use crate::stamp::Stamper;
use crate::stop::Stop;
use crate::surroundings::Surroundings;
use crate::{limits, text};

/// Set for a runner that lists, so that a `tools` which the file starts does not ask it again.
pub const LISTING_VARIABLE: &str = "TOOLS_LISTING";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskListing {
    /// The tasks. After a fault, these are the last that could be listed.
    pub tasks: Vec<ListedTask>,
    pub fault: Option<ListingFault>,
    /// What the tasks depend on, by path from the workspace's root.
    files: BTreeMap<PathBuf, TaskFileFingerprint>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListingFault {
    message: String,
    hint: Option<String>,
    pub lacks_program: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct TaskFileFingerprint {
    stamp: Option<i64>,
    /// A digest of the mode and the content. It is empty for a file that does not exist.
    digest: String,
}

/// Asks a runner for its tasks, in this environment.
pub struct Lister<'a> {
    pub root: &'a Path,
    pub surroundings: &'a Surroundings,
    pub environment: Vec<(String, Option<String>)>,
}

impl ListingFault {
    pub fn error(&self) -> Error {
        Error::broken(&self.message).maybe_hint(self.hint.clone())
    }
}

impl TaskListing {
    /// Whether the files that the tasks depend on are unchanged. It costs one `stat` for each, and records the new
    /// stamp of a file that was only touched.
    pub fn is_current(&mut self, root: &Path) -> bool {
        for (path, known) in &mut self.files {
            let now = TaskFileFingerprint::of(&root.join(path), known);
            if now.digest != known.digest {
                return false;
            }
            *known = now;
        }
        true
    }

    /// A digest that changes whenever the tools made from this listing may.
    pub fn digest(&self) -> String {
        let files: Vec<_> = self
            .files
            .iter()
            .filter(|(_, fingerprint)| !fingerprint.digest.is_empty())
            .map(|(path, _)| path.to_string_lossy())
            .collect();
        text::digest(&serde_json::json!([self.tasks, files]).to_string())
    }

    /// The files in `folder` that say what its tasks do, by their paths from there.
    pub fn sources_in(&self, root: &Path, folder: &str) -> Vec<String> {
        let mut sources = Vec::new();
        for path in self.files.keys() {
            if let Ok(below) = path.strip_prefix(folder)
                && below.is_relative()
                && root.join(path).is_file()
            {
                sources.push(below.to_string_lossy().into_owned());
            }
        }
        sources
    }
}

impl TaskFileFingerprint {
    fn of(path: &Path, known: &Self) -> Self {
        let stamper = Stamper::now();
        let Ok(about) = path.metadata() else {
            return Self::default();
        };
        let stamp = stamper.stamp(&about);
        if stamp.is_some() && stamp == known.stamp {
            return known.clone();
        }
        let content = match std::fs::read_dir(path) {
            Ok(entries) => {
                let names = entries.flatten().map(|entry| entry.file_name());
                format!("{:?}", names.collect::<BTreeSet<_>>())
            }
            Err(_) => text::read(path, limits::FILE_BYTES).unwrap_or(about.len().to_string()),
        };
        // For mise, a file is a task only while it is executable.
        let mode = about.permissions().mode();
        Self {
            stamp,
            digest: text::digest(&format!("{mode} {content}")),
        }
    }
}

impl Lister<'_> {
    pub fn list(&self, file: &TaskFile, earlier: Option<TaskListing>) -> TaskListing {
        let mut listing = TaskListing {
            tasks: earlier.map(|listing| listing.tasks).unwrap_or_default(),
            ..TaskListing::default()
        };
        let folder = self.folder_of(file);
        // The files are looked at first, so that an edit made meanwhile is noticed next time.
        let own = vec![self.root.join(&file.path)];
        self.add_files(&mut listing, related::files(file.runner, &folder, own));
        match self.ask(file, &folder) {
            Ok(list) => {
                listing.tasks = list.tasks;
                let sources = related::files(file.runner, &folder, list.sources);
                self.add_files(&mut listing, sources);
            }
            Err(error) => {
                listing.fault = Some(ListingFault {
                    message: error.message,
                    hint: error.hint,
                    lacks_program: !self.can_list(file),
                });
            }
        }
        listing
    }

    pub fn can_list(&self, file: &TaskFile) -> bool {
        let Some(argv) = file.runner.list_command(&file.path) else {
            return true;
        };
        let program = match self.environment.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, Some(path))) => {
                process::find_program_on(&argv[0], path.as_ref(), &self.folder_of(file))
            }
            _ => process::find_program(&argv[0], self.surroundings),
        };
        program.is_some()
    }

    fn folder_of(&self, file: &TaskFile) -> PathBuf {
        let folder = self.root.join(&file.member.inclusion.folder);
        folder.components().collect()
    }

    fn ask(&self, file: &TaskFile, folder: &Path) -> Result<TaskList> {
        let Some(argv) = file.runner.list_command(&file.path) else {
            return package::list(folder);
        };
        let program = file.runner.program();
        if !self.can_list(file) {
            let error = format!("its tasks need the program `{program}`, which was not found");
            return Err(Error::broken(error).hint("install it, or add its folder to PATH"));
        }
        let mut environment = self.environment.clone();
        for name in [LISTING_VARIABLE, "NO_COLOR"] {
            environment.push((name.to_owned(), Some("1".to_owned())));
        }
        let list_command = CapturedCommand {
            argv,
            cwd: folder.to_owned(),
            surroundings: self.surroundings,
            environment,
            may_prompt: false,
            most_bytes: limits::VALUE_BYTES,
        };
        let read = || {
            let printed = list_command.run(&Stop::on_next_signal())?;
            // Task fails after it has printed an empty list.
            let list = file.runner.read_list(&printed.stdout, folder, &file.path);
            list.map_err(|error| printed.failure.unwrap_or(error))
        };
        read().map_err(|error| error.within(format!("{program} cannot list its tasks")))
    }

    fn add_files(&self, listing: &mut TaskListing, paths: BTreeSet<PathBuf>) {
        for path in paths {
            let name = path.strip_prefix(self.root).unwrap_or(&path).to_owned();
            let look = || TaskFileFingerprint::of(&path, &TaskFileFingerprint::default());
            listing.files.entry(name).or_insert_with(look);
        }
    }
}
