//! Finds the user's copies of built-ins for which this release has a newer version.

use std::path::Path;

use super::builtin::{Builtin, BuiltinStatus, called_by, find};
use super::edit;
use super::read::DefinitionReading;
use super::validate::Files;
use crate::domain::Name;
use crate::error::Result;

/// A user's copy of which there is a newer version.
pub struct Outdated {
    pub builtin: Builtin,
    pub name: Name,
    pub file: String,
    pub status: BuiltinStatus,
    /// The built-ins that only the newer version calls.
    pub newly_called: Vec<Builtin>,
}

/// Lists the outdated copies. It reads the files themselves, so it works without any state.
pub fn outdated(root: &Path) -> Vec<Outdated> {
    let outdated = |reading: DefinitionReading| {
        let builtin = find(reading.kind, reading.name.as_ref()?)?;
        let status = builtin.compare(&reading);
        if !status.update_available {
            return None;
        }
        let before = called_by(reading.definition);
        let mut newly_called = builtin.calls();
        newly_called.retain(|new| before.iter().all(|old| old.source != new.source));
        Some(Outdated {
            builtin,
            name: reading.name?,
            file: reading.document.file,
            status,
            newly_called,
        })
    };
    Files::read(root)
        .into_readings()
        .into_iter()
        .filter_map(outdated)
        .collect()
}

impl Outdated {
    pub fn update(&self, root: &Path) -> Result<()> {
        let located =
            edit::LocatedDefinition::open(root, self.builtin.kind(), &self.name, &self.file)?;
        located.replace(&self.builtin.copy_replacing(&located.reading)?)
    }
}
