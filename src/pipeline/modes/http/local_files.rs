//! Finds the files that a request sends or writes, and refuses those that it may not touch.

use std::path::PathBuf;

use crate::error::{Context, Error, Result};
use crate::pipeline::gate::Permit;
use crate::workspace::DOTENV_FILE;

pub fn to_upload(permit: &Permit, written: &str) -> Result<PathBuf> {
    let path = locate(permit, written)?;
    if let Some(plan) = permit.sandbox() {
        plan.check_read(&path)?;
    }
    let metadata = path
        .metadata()
        .context(|| format!("cannot read {}", path.display()))?;
    if !metadata.is_file() {
        return Err(Error::failed(format!(
            "{} is not a regular file",
            path.display()
        )));
    }
    Ok(path)
}

/// Resolves a path from where a command of this tool would run. It fails for `.env` and the state, by any name or link.
pub fn locate(permit: &Permit, written: &str) -> Result<PathBuf> {
    let workspace = permit.workspace();
    let path = match permit.sandbox() {
        Some(plan) if !written.starts_with('~') => plan.own_folder.join(written),
        _ => workspace.path_for(permit.tool(), written),
    };
    if workspace.is_private(&path) {
        return Err(
            Error::denied(format!("a request may not touch {}", path.display())).hint(format!(
                "{DOTENV_FILE} and tools' own state are never sent or replaced"
            )),
        );
    }
    Ok(path)
}
