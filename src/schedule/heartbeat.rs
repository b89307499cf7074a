//! Whether a scheduler is really at work. Each leaves its time on a file, which costs no transaction.

use std::fs::File;
use std::path::PathBuf;

use chrono::SubsecRound;
use serde::Serialize;

use crate::clock::Timestamp;
use crate::domain::{Problem, Span, Word, words};
use crate::error::{Context, Result};
use crate::text;
use crate::workspace::Workspace;

/// How often a running scheduler records that it is alive.
pub const INTERVAL: std::time::Duration = std::time::Duration::from_secs(20);
/// A scheduler counts as alive for this long after its last beat: two missed ticks, and some slack.
const LONGEST_SILENCE: Span = Span::seconds(150);

const STOPPED_DAEMON: &str = "stopped-daemon";

words! {
    pub enum SchedulerKind {
        Tick = "tick",
        Daemon = "daemon",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Heartbeat {
    pub at: Timestamp,
    pub source: SchedulerKind,
}

pub fn are_ticks_arriving(workspace: &Workspace) -> bool {
    last(workspace).is_some_and(|beat| (workspace.now() - beat.at).abs() <= LONGEST_SILENCE.delta())
}

fn path(workspace: &Workspace, source: SchedulerKind) -> PathBuf {
    workspace.state_dir.join(format!("last-{source}"))
}

pub fn beat(workspace: &Workspace, source: SchedulerKind) -> Result<()> {
    let path = path(workspace, source);
    let file = File::options().create(true).append(true).open(&path);
    file.and_then(|file| file.set_modified(workspace.now().into()))
        .context(|| format!("cannot write {}", path.display()))
}

fn read(path: PathBuf, source: SchedulerKind) -> Option<Heartbeat> {
    let at = Timestamp::from(path.metadata().ok()?.modified().ok()?);
    Some(Heartbeat {
        at: at.trunc_subsecs(0),
        source,
    })
}

/// The latest sign of life from any scheduler that has not said that it stopped.
pub fn last(workspace: &Workspace) -> Option<Heartbeat> {
    SchedulerKind::ALL
        .iter()
        .filter_map(|&source| read(path(workspace, source), source))
        .max_by_key(|beat| beat.at)
}

/// When any scheduler was last at work.
pub fn last_seen(workspace: &Workspace) -> Option<Heartbeat> {
    let stopped = read(
        workspace.state_dir.join(STOPPED_DAEMON),
        SchedulerKind::Daemon,
    );
    stopped
        .into_iter()
        .chain(last(workspace))
        .max_by_key(|beat| beat.at)
}

/// Whether these differ from the problems of the last call, so that cron mails a broken file only once.
pub fn problems_have_changed(workspace: &Workspace, problems: &[Problem]) -> bool {
    let path = workspace.state_dir.join("reported-problems");
    if problems.is_empty() {
        let _ = std::fs::remove_file(path);
        return false;
    }
    let digest = text::digest(&problems.iter().map(Problem::to_string).collect::<String>());
    if std::fs::read_to_string(&path).is_ok_and(|reported| reported == digest) {
        return false;
    }
    let _ = std::fs::write(path, digest);
    true
}

/// A daemon that stops on request no longer counts as alive, though it is remembered.
pub fn retire_daemon(workspace: &Workspace) {
    let _ = beat(workspace, SchedulerKind::Daemon);
    let stopped = workspace.state_dir.join(STOPPED_DAEMON);
    let _ = std::fs::rename(path(workspace, SchedulerKind::Daemon), stopped);
}
