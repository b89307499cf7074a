//! Random text that is made once and kept in the state folder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::error::{Context, Result};

const RANDOM_BYTES: usize = 24;

impl Workspace {
    /// Returns the path of the file `name` in the state folder, first filling it with random text if it does not
    /// exist.
    pub fn random_file(&self, name: &str) -> Result<PathBuf> {
        let file = self.state_dir.join(name);
        if !file.exists() {
            make(&self.state_dir, &file).context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(file)
    }
}

/// Creates `file` so that it is private and complete from the moment it exists. When two processes race, both use the
/// winner's.
fn make(folder: &Path, file: &Path) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", random_text()?)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if !file.exists() => Err(failure.error),
        _ => Ok(()),
    }
}

pub fn random_text() -> io::Result<String> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(hex::encode(random))
}
