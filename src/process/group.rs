//! Finding all the processes of a run, and ending them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgrp, getpid};
use serde::{Deserialize, Serialize};

use super::table::{self, ProcessInfo};
use crate::domain::RunId;
use crate::limits::KILL_GRACE;

/// How long to keep sending KILL to a process that does not die, such as one that reads from a dead disk.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

/// A process group, with enough about its leader to tell it from a later one that has the same number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessGroup {
    id: i32,
    /// When the leader started, in the unit of `ProcessInfo::started`.
    started: u64,
    session: Option<i32>,
    /// See `table::pid_space`.
    pid_space: String,
    /// The time that the processes get between TERM and KILL.
    #[serde(default)]
    grace: Option<Duration>,
}

impl ProcessGroup {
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

    fn still_exists(&self, tag: RunId, processes: &[ProcessInfo]) -> bool {
        if self.pid_space != table::pid_space() {
            return false;
        }
        if let Some(leader) = processes.iter().find(|process| process.pid == self.id) {
            return leader.started == self.started;
        }
        // The leader has gone, so a member must vouch for the group by its tag or its session. A session that the
        // leader began proves nothing: any daemon that was later given the same number would match.
        let session = self.session.filter(|session| *session != self.id);
        let mut members = processes.iter().filter(|process| process.group == self.id);
        members.any(|member| {
            member.tag == Some(tag) || (session.is_some() && member.session == session)
        })
    }
}

/// Ends the processes of runs whose owner died, whether or not it had recorded their group.
pub fn end_abandoned(runs: &[(RunId, Option<ProcessGroup>)]) {
    if runs.is_empty() {
        return;
    }
    let processes = table::all();
    let mut groups = HashSet::new();
    for (tag, group) in runs {
        if let Some(group) = group
            && group.still_exists(*tag, &processes)
        {
            groups.insert(group.id);
        }
    }
    let grace = runs
        .iter()
        .filter_map(|(_, group)| group.as_ref()?.grace)
        .max()
        .unwrap_or(KILL_GRACE);
    let tags: Vec<RunId> = runs.iter().map(|(tag, _)| *tag).collect();
    end(groups, &tags, grace);
}

/// Whether the group has a process that an interrupt has reached, and that has yet to end.
pub(super) fn is_cleaning_up(group: Pid) -> bool {
    let is_busy = |process: &ProcessInfo| {
        process.group == group.as_raw() && process.heeds_interrupt && !process.is_zombie
    };
    killpg(group, None).is_ok() && table::all().iter().any(is_busy)
}

/// Sends TERM to the groups and to whatever carries one of the tags, then KILL to what outlasts the grace period.
pub(super) fn end(groups: HashSet<i32>, tags: &[RunId], grace: Duration) {
    let mut targets = Targets { groups, tags };
    // A stopped process acts on TERM only once it is continued.
    targets.signal(&[Signal::SIGTERM, Signal::SIGCONT]);

    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    while start.elapsed() < grace + KILL_PATIENCE {
        let signals: &[Signal] = if start.elapsed() < grace {
            &[]
        } else {
            &[Signal::SIGKILL]
        };
        if !targets.signal(signals) {
            return;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// The processes that are being ended: the members of these groups, and whatever has one of these tags.
struct Targets<'a> {
    groups: HashSet<i32>,
    tags: &'a [RunId],
}

impl Targets<'_> {
    /// Sends the signals to every target, and returns whether any target is still alive.
    fn signal(&mut self, signals: &[Signal]) -> bool {
        let processes = table::all();
        let is_tagged =
            |process: &ProcessInfo| process.tag.is_some_and(|tag| self.tags.contains(&tag));
        let leaders = processes
            .iter()
            .filter(|process| process.pid == process.group && is_tagged(process));
        self.groups.extend(leaders.map(|leader| leader.group));
        add_groups_of_opaque_children(&mut self.groups, &processes);
        // Forget a group that has emptied, since an unrelated process may be given its number.
        self.groups
            .retain(|group| *group > 1 && killpg(Pid::from_raw(*group), None).is_ok());

        // An abandoned script can itself call `tools`, which must survive its own recovery.
        let own_pid = getpid().as_raw();
        let own_group = getpgrp().as_raw();
        let is_target =
            |process: &&ProcessInfo| is_tagged(process) || self.groups.contains(&process.group);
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

        // Where the processes cannot be listed, as without /proc, only the groups show that something is left.
        !living.is_empty() || (processes.is_empty() && !self.groups.is_empty())
    }
}

/// Where a process's tag cannot be read, its descent must do: a new group that it leads is ended with its parent's.
fn add_groups_of_opaque_children(groups: &mut HashSet<i32>, processes: &[ProcessInfo]) {
    let is_in = |groups: &HashSet<i32>, pid: i32| {
        processes
            .iter()
            .any(|process| process.pid == pid && groups.contains(&process.group))
    };
    while let Some(child) = processes.iter().find(|process| {
        process.pid == process.group
            && !groups.contains(&process.group)
            && process
                .parent_if_opaque
                .is_some_and(|parent| is_in(groups, parent))
    }) {
        groups.insert(child.group);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: i32, group: i32, parent_if_opaque: Option<i32>) -> ProcessInfo {
        ProcessInfo {
            pid,
            group,
            session: None,
            started: 0,
            is_zombie: false,
            heeds_interrupt: false,
            tag: None,
            parent_if_opaque,
        }
    }

    #[test]
    fn a_process_whose_tag_is_hidden_is_ended_with_its_parent() {
        let processes = [
            process(30, 30, Some(20)),
            process(20, 20, Some(11)),
            process(10, 10, Some(1)),
            process(11, 10, Some(10)),
            // A detached run shows that it has no tag, so it and its commands are spared.
            process(40, 40, None),
            process(41, 41, Some(40)),
        ];
        let mut groups = HashSet::from([10]);
        add_groups_of_opaque_children(&mut groups, &processes);
        assert_eq!(groups, HashSet::from([10, 20, 30]));
    }
}
