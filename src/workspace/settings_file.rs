//! Reads `tools.yaml` from the disk.

use std::path::Path;

use super::{SETTINGS_FILE, file_problem, read};
use crate::domain::{Problem, Settings, Severity};
use crate::error::{Error, Result};
use crate::stamp::Stamper;
use crate::{limits, text};

/// Returns the settings that could be read, and the problems with the rest. A missing file gives the defaults.
pub fn read_settings(root: &Path) -> (Settings, Vec<Problem>) {
    let path = root.join(SETTINGS_FILE);
    if path.symlink_metadata().is_err() {
        let mut problems = Vec::new();
        if root.join("tools.yml").exists() {
            let misnamed = Error::broken("this file is not read")
                .hint(format!("rename it to {SETTINGS_FILE}"));
            problems.push(file_problem("tools.yml", Severity::Error, misnamed));
        }
        return (Settings::default(), problems);
    }
    match text::read(&path, limits::FILE_BYTES) {
        Ok(text) => read::read_settings(SETTINGS_FILE, &text),
        Err(error) => (
            Settings::default(),
            vec![file_problem(SETTINGS_FILE, Severity::Error, error)],
        ),
    }
}

/// The stamp of the settings file: 0 if there is no file, and `None` if it changed too recently for a stamp to be
/// relied on.
pub fn settings_stamp(root: &Path) -> Option<i64> {
    match root.join(SETTINGS_FILE).metadata() {
        Ok(about) => Stamper::now().stamp(&about),
        Err(_) => Some(0),
    }
}

/// The text of the settings file at `path`, which is empty if there is no file yet.
pub fn text_to_edit(path: &Path) -> Result<String> {
    if !path.exists() {
        return Ok(String::new());
    }
    text::read(path, limits::FILE_BYTES)
}
