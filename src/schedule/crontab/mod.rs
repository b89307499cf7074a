//! The crontab: the entry that calls `tick` each minute, and the import of other entries.

mod block;
mod definition;
mod dialect;
mod entry;
pub mod import;
mod location;
mod mail;
mod table;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::Serialize;

use self::block::Block;
pub use self::dialect::CronDialect;
use self::entry::VariableValue;
pub use self::location::Location;
use super::environment::Invocation;
use super::heartbeat;
use crate::error::{Context, Error, Result};
use crate::workspace::Workspace;
use crate::{process, text};
pub use table::RETIRED;

/// A new text for a crontab, not yet written.
pub struct Edit {
    pub location: Location,
    old: Vec<u8>,
    new: Vec<u8>,
    /// A file that the entry reads, and its content.
    companion: Option<(PathBuf, String)>,
}

impl Edit {
    fn of(location: Location, workspace: &Workspace) -> Result<Self> {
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

    fn with_entry(mut self, workspace: &Workspace) -> Result<Self> {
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

    /// Gives the backup of the old text, where there was one to replace.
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

fn block(workspace: &Workspace) -> Block {
    Block::of(&workspace.root.to_string_lossy())
}

fn own_location(workspace: &Workspace, is_system: bool) -> Location {
    if is_system {
        Location::system(&workspace.root)
    } else {
        Location::User
    }
}

/// False under `sudo`, where making the state would lock the workspace's owner out of it.
pub fn is_own(workspace: &Workspace) -> bool {
    workspace
        .root
        .metadata()
        .is_ok_and(|root| root.uid() == nix::unistd::geteuid().as_raw())
}

/// A system entry runs as the workspace's owner: root must not run what another user can edit.
fn owner_of(workspace: &Workspace) -> Result<String> {
    user_name(
        workspace
            .root
            .metadata()
            .context(|| format!("cannot read {}", workspace.root.display()))?
            .uid(),
    )
}

fn user_name(uid: u32) -> Result<String> {
    let user = nix::unistd::User::from_uid(uid.into()).ok().flatten();
    user.map(|user| user.name).ok_or_else(|| {
        Error::failed(format!(
            "the user with id {uid} has no name, which cron needs"
        ))
    })
}

/// Whether anything is set up to run the schedules, and whether anything does.
#[derive(Debug, Serialize)]
pub struct CronStatus {
    pub installed: bool,
    pub location: Option<String>,
    pub entry: Option<String>,
    /// The entry's program, when it is no longer there.
    pub missing_program: Option<String>,
    pub ticks_arriving: bool,
    pub last_tick: Option<crate::clock::Timestamp>,
    pub last_tick_source: Option<heartbeat::SchedulerKind>,
}

impl CronStatus {
    /// What to do, when something is amiss.
    pub fn advice(&self) -> Option<String> {
        match (&self.missing_program, self.installed, self.ticks_arriving) {
            (Some(program), ..) => {
                Some(format!("the entry calls {program}, which is gone: run `tools cron install` again"))
            }
            (None, _, true) => None,
            (None, true, false) => Some(
                "if it stays so for two minutes, check that the cron daemon is running, and its log".into(),
            ),
            (None, false, false) => {
                Some("nothing is running the schedules: use `tools cron install` or `tools daemon`".into())
            }
        }
    }
}

pub fn status(workspace: &Workspace) -> Result<CronStatus> {
    let user = process::find_program("crontab", &workspace.surroundings).map(|_| Location::User);
    let mut found = None;
    for location in user.into_iter().chain([Location::system(&workspace.root)]) {
        found = found.or(block(workspace)
            .entry(&location.read(&workspace.surroundings)?)?
            .map(|entry| (location.to_string(), entry)));
    }
    let ((location, entry), beat) = (found.unzip(), heartbeat::last_seen(workspace));
    Ok(CronStatus {
        installed: entry.is_some(),
        missing_program: entry
            .as_deref()
            .and_then(program_in)
            .filter(|program| !PathBuf::from(program).exists()),
        ticks_arriving: heartbeat::are_ticks_arriving(workspace),
        last_tick: beat.map(|beat| beat.at),
        last_tick_source: beat.map(|beat| beat.source),
        location,
        entry,
    })
}

fn program_in(entry: &str) -> Option<String> {
    let words = shlex::split(&dialect::split_input(entry, CronDialect::Debian).0)?;
    words
        .windows(2)
        .find(|pair| pair[1] == "-C")
        .map(|pair| pair[0].clone())
        .filter(|program| !program.contains("$("))
}
