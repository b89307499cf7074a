//! Finding all the processes of a run, and ending them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgrp, getpid};
use serde::{Deserialize, Serialize};

use super::table::{self, Entry};
use crate::domain::RunId;
use crate::limits::KILL_GRACE;

/// How long to keep sending KILL to something that does not die, such as a read from a dead disk.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

/// A process group, with enough about its leader to tell it from a later one that has the same number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    id: i32,
    started: u64,
    session: Option<i32>,
    pid_space: String,
    /// Between TERM and KILL.
    #[serde(default)]
    grace: Option<Duration>,
}

impl Group {
    pub(super) fn led_by(leader: Pid, grace: Duration) -> Self {
        let (started, session) = table::start_and_session(leader.as_raw());
        Self {
            id: leader.as_raw(),
            started,
            session,
            pid_space: table::pid_space(),
            grace: Some(grace),
        }
    }

    fn still_exists(&self, tag: RunId, processes: &[Entry]) -> bool {
        if self.pid_space != table::pid_space() {
            return false;
        }
        if let Some(leader) = processes.iter().find(|process| process.pid == self.id) {
            return leader.started_at(self.started);
        }
        // A session that the leader itself began proves nothing: any daemon given its number would match.
        let session = self.session.filter(|session| *session != self.id);
        let mut members = processes.iter().filter(|process| process.group == self.id);
        members.any(|member| {
            member.tag == Some(tag) || (session.is_some() && member.session == session)
        })
    }
}

/// Ends the processes of runs whose owner died, whether or not it had recorded their group.
pub fn end_abandoned(runs: &[(RunId, Option<Group>)]) {
    if runs.is_empty() {
        return;
    }
    let processes = table::all();
    let groups = runs.iter().filter_map(|(tag, group)| {
        group
            .as_ref()
            .filter(|group| group.still_exists(*tag, &processes))
    });
    let grace = runs
        .iter()
        .filter_map(|(_, group)| group.as_ref()?.grace)
        .max()
        .unwrap_or(KILL_GRACE);
    end(
        groups.map(|group| group.id).collect(),
        &runs.iter().map(|(tag, _)| *tag).collect::<Vec<_>>(),
        grace,
    );
}

/// Whether the group has a process that an interrupt has reached, and that has yet to end.
pub(super) fn is_cleaning_up(group: Pid) -> bool {
    let is_busy = |process: &Entry| {
        process.group == group.as_raw() && process.heeds_interrupt && !process.is_zombie
    };
    killpg(group, None).is_ok() && table::all().iter().any(is_busy)
}

/// Sends TERM to the groups and to whatever carries one of the tags, then KILL to what outlasts the grace period.
pub(super) fn end(groups: HashSet<i32>, tags: &[RunId], grace: Duration) {
    let mut targets = Targets { groups, tags };
    // A stopped process acts on TERM only once it is continued.
    targets.send(&[Signal::SIGTERM, Signal::SIGCONT]);
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    while start.elapsed() < grace + KILL_PATIENCE {
        let signals: &[Signal] = if start.elapsed() < grace {
            &[]
        } else {
            &[Signal::SIGKILL]
        };
        if !targets.send(signals) {
            return;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

struct Targets<'a> {
    groups: HashSet<i32>,
    tags: &'a [RunId],
}

impl Targets<'_> {
    /// Says whether any target is still alive.
    fn send(&mut self, signals: &[Signal]) -> bool {
        let processes = table::all();
        let is_tagged = |process: &Entry| process.tag.is_some_and(|tag| self.tags.contains(&tag));
        let leaders = processes
            .iter()
            .filter(|process| process.pid == process.group && is_tagged(process));
        self.groups.extend(leaders.map(|leader| leader.group));
        // The number of a group that has emptied is free for a stranger to take.
        self.groups
            .retain(|group| *group > 1 && killpg(Pid::from_raw(*group), None).is_ok());

        // An abandoned script can itself call `tools`, which must survive its own recovery.
        let (own_pid, own_group) = (getpid().as_raw(), getpgrp().as_raw());
        let is_target =
            |process: &&Entry| is_tagged(process) || self.groups.contains(&process.group);
        let living: Vec<_> = processes
            .iter()
            .filter(is_target)
            .filter(|process| !process.is_zombie && process.pid != own_pid)
            .collect();
        let whole_groups = self
            .groups
            .iter()
            .filter(|group| **group != own_group)
            .map(|group| -group);
        let strays = living
            .iter()
            .filter(|process| process.group == own_group || !self.groups.contains(&process.group));
        for target in whole_groups.chain(strays.map(|process| process.pid)) {
            for signal in signals {
                let _ = kill(Pid::from_raw(target), *signal);
            }
        }
        // With no process list to read, as without /proc, only the groups can tell.
        !living.is_empty() || (processes.is_empty() && !self.groups.is_empty())
    }
}
