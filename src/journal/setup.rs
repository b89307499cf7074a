//! The settings that say what the journal holds, and the privacy rules that depend on them.

use std::path::{Path, PathBuf};

use super::privacy::{Privacy, PrivacyRule, once_each};
use super::vault::Vault;
use crate::clock::Zone;
use crate::error::{Error, Result};
use crate::sandbox;
use crate::workspace::Workspace;

/// A workspace's settings for its journal, with those of its vault.
pub struct Setup {
    pub notes_dir: Option<PathBuf>,
    pub(super) vault: Option<Vault>,
    pub privacy: Privacy,
    pub zone: Zone,
}

impl Setup {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        Self::for_folder(workspace, workspace.notes_dir())
    }

    pub fn for_folder(workspace: &Workspace, notes_dir: Option<PathBuf>) -> Result<Self> {
        let vault = notes_dir.as_deref().map(Vault::around);
        if let Some(file) = vault
            .as_ref()
            .and_then(|vault| vault.faulty_settings.as_ref())
        {
            let message = format!(
                "{} is not valid JSON, so nobody can tell what the vault hides",
                file.display()
            );
            return Err(
                Error::failed(message).hint("correct it, or let Obsidian save its settings again")
            );
        }
        let entries = &workspace.settings.notes_exclude;
        Ok(Self {
            privacy: Privacy::new(entries, notes_dir.as_deref(), vault.as_ref())?,
            notes_dir,
            vault,
            zone: workspace.zone,
        })
    }

    /// Where a file really is within `notes_dir`, whatever link leads to it.
    pub(super) fn real_name(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.notes_dir.as_ref()?.canonicalize().ok()?;
        let real = path.canonicalize().ok()?;
        Some(sandbox::strip_folder(&real, &folder)?.to_owned())
    }

    /// The rules that a file's path meets, by the name under which it was found or by its real one.
    pub(super) fn rules_for_path(&self, name: &Path, path: &Path) -> Vec<PrivacyRule> {
        let mut rules = self.privacy.rules_for_name(name);
        if self.privacy.has_path_rules()
            && let Some(real) = self.real_name(path)
        {
            rules.extend(self.privacy.rules_for_name(&real));
        }
        if self.vault.as_ref().is_some_and(|vault| vault.hides(path)) {
            rules.push(PrivacyRule::HiddenByVault);
        }
        once_each(rules)
    }
}
