//! What `tools cron status` reports.

use std::path::PathBuf;

use serde::Serialize;

use super::change::block;
use super::dialect::{self, CronDialect};
use super::location::Location;
use crate::error::Result;
use crate::process;
use crate::schedule::heartbeat;
use crate::workspace::Workspace;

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
        if let Some(program) = &self.missing_program {
            return Some(format!(
                "the entry calls {program}, which is gone: run `tools cron install` again"
            ));
        }
        if self.ticks_arriving {
            return None;
        }
        let advice = if self.installed {
            "if it stays so for two minutes, check that the cron daemon is running, and its log"
        } else {
            "nothing is running the schedules: use `tools cron install` or `tools daemon`"
        };
        Some(advice.into())
    }
}

pub fn status(workspace: &Workspace) -> Result<CronStatus> {
    let mut locations = Vec::new();
    if process::find_program("crontab", &workspace.surroundings).is_some() {
        locations.push(Location::User);
    }
    locations.push(Location::system(&workspace.root));

    let mut location = None;
    let mut entry = None;
    for candidate in locations {
        let found = block(workspace).entry(&candidate.read(&workspace.surroundings)?)?;
        if entry.is_none() && found.is_some() {
            location = Some(candidate.to_string());
            entry = found;
        }
    }

    let beat = heartbeat::last_seen(workspace);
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

/// The path of the program that an entry calls, unless the shell has to work part of it out.
fn program_in(entry: &str) -> Option<String> {
    let words = shlex::split(&dialect::split_input(entry, CronDialect::Debian).0)?;
    words
        .windows(2)
        .find(|pair| pair[1] == "-C")
        .map(|pair| pair[0].clone())
        .filter(|program| !program.contains("$("))
}
