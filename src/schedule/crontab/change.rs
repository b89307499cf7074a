//! Installs and removes a workspace's entry, by way of a new text for the whole crontab.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::block::Block;
use super::entry::{self, VariableValue};
use super::location::Location;
use crate::error::{Context, Error, Result};
use crate::schedule::environment::Invocation;
use crate::text;
use crate::workspace::Workspace;

/// A new text for a crontab, not yet written.
pub struct Edit {
    pub location: Location,
    pub(super) old: Vec<u8>,
    pub(super) new: Vec<u8>,
    /// A file that the entry reads, and its content.
    pub(super) companion: Option<(PathBuf, String)>,
}

impl Edit {
    pub(super) fn of(location: Location, workspace: &Workspace) -> Result<Self> {
        let old = location.read(&workspace.surroundings)?;
        Ok(Self {
            location,
            new: old.clone(),
            old,
            companion: None,
        })
    }

    pub fn install(workspace: &Workspace, is_system: bool) -> Result<Self> {
        Self::of(own_location(workspace, is_system), workspace)?.with_entry(workspace)
    }

    pub fn uninstall(workspace: &Workspace, is_system: bool) -> Result<Self> {
        let edit = Self::of(own_location(workspace, is_system), workspace)?;
        Ok(Self {
            new: block(workspace).uninstall(&edit.old)?,
            ..edit
        })
    }

    pub(super) fn with_entry(mut self, workspace: &Workspace) -> Result<Self> {
        let Invocation {
            program,
            root,
            variables,
        } = Invocation::of(workspace)?;
        let mut settings: Vec<_> = variables
            .iter()
            .map(|(name, value)| (name.clone(), VariableValue::Text(value.clone())))
            .collect();
        let mut command = entry::command(&settings, &program, &root)?;
        if command.len() > entry::LONGEST_COMMAND
            && let Some(index) = variables.iter().position(|(name, _)| name == "PATH")
        {
            let file = workspace.state_dir.join("cron-path");
            settings[index].1 = VariableValue::ContentOf(file.to_string_lossy().into());
            command = entry::command(&settings, &program, &root)?;
            self.companion = Some((file, variables[index].1.clone()));
        }
        if command.len() > entry::LONGEST_COMMAND {
            return Err(Error::usage("the paths are too long for a crontab line")
                .hint("keep `tools daemon` running instead"));
        }
        let user = if self.location == Location::User {
            String::new()
        } else {
            format!("{} ", owner_of(workspace)?)
        };
        self.new = block(workspace).install(&self.new, &format!("* * * * * {user}{command}"))?;
        Ok(self)
    }

    pub fn changes_anything(&self) -> bool {
        self.old != self.new
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.new).into()
    }

    /// The workspace's entry once this is applied.
    pub fn entry(&self, workspace: &Workspace) -> Result<Option<String>> {
        block(workspace).entry(&self.new)
    }

    /// Writes the new text. Returns the backup of the old one, where there was one to replace.
    pub fn apply(&self, workspace: &Workspace) -> Result<Option<PathBuf>> {
        if is_own(workspace) {
            workspace.make_state_dir()?;
        } else if !workspace.state_dir.exists() {
            let error = Error::failed("this is another user's workspace, and it has no state yet");
            return Err(error.hint("run `tools sync` in it as its owner first"));
        }
        if let Some((file, content)) = &self.companion {
            text::write_atomically(file, content)?;
        }
        if self.changes_anything() && self.location.read(&workspace.surroundings)? != self.old {
            return Err(Error::failed(format!(
                "{} was changed by something else meanwhile",
                self.location
            ))
            .hint("try again"));
        }
        self.location.replace(
            &self.old,
            &self.new,
            &workspace.state_dir,
            &workspace.surroundings,
        )
    }
}

pub(super) fn block(workspace: &Workspace) -> Block {
    Block::of(&workspace.root.to_string_lossy())
}

fn own_location(workspace: &Workspace, is_system: bool) -> Location {
    if is_system {
        Location::system(&workspace.root)
    } else {
        Location::User
    }
}

/// Whether the current user owns the workspace. That is false under `sudo`, where making the state would lock the
/// workspace's owner out of it.
pub fn is_own(workspace: &Workspace) -> bool {
    workspace
        .root
        .metadata()
        .is_ok_and(|root| root.uid() == nix::unistd::geteuid().as_raw())
}

/// A system entry runs as the workspace's owner: root must not run what another user can edit.
fn owner_of(workspace: &Workspace) -> Result<String> {
    let root = &workspace.root;
    let metadata = root
        .metadata()
        .context(|| format!("cannot read {}", root.display()))?;
    user_name(metadata.uid())
}

pub(super) fn user_name(uid: u32) -> Result<String> {
    let user = nix::unistd::User::from_uid(uid.into()).ok().flatten();
    user.map(|user| user.name).ok_or_else(|| {
        Error::failed(format!(
            "the user with id {uid} has no name, which cron needs"
        ))
    })
}
