//! Ctrl-Z for the commands that do not have the terminal: they stop with this process, and go on with it.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigHandler, Signal, kill, killpg, raise};
use nix::unistd::{Pid, getpgrp, getsid};
use parking_lot::Mutex;

use super::disposition::Disposition;
use super::table;
use crate::stop;

static IS_ASKED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<Running> = Mutex::new(Running {
    leaders: Vec::new(),
    handlers: None,
});

struct Running {
    leaders: Vec<Pid>,
    /// Set while there are commands, whose supervisors call `if_asked`.
    handlers: Option<[Disposition; 2]>,
}

/// A command that stops with this process, until this is dropped.
pub struct Member(Pid);

impl Member {
    pub fn join(leader: Pid) -> Self {
        let mut running = RUNNING.lock();
        running.leaders.push(leader);
        if running.handlers.is_none() && !stop::is_ignored(libc::SIGTSTP) {
            let handle = |signal| Disposition::set(signal, SigHandler::Handler(note));
            running.handlers = Some([Signal::SIGTSTP, Signal::SIGCONT].map(handle));
        }
        Self(leader)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut running = RUNNING.lock();
        running.leaders.retain(|leader| *leader != self.0);
        if running.leaders.is_empty() {
            running.handlers = None;
        }
        drop(running);
        if_asked();
    }
}

/// A `fg` that comes before we have stopped takes the request back.
extern "C" fn note(signal: libc::c_int) {
    IS_ASKED.store(signal == libc::SIGTSTP, Ordering::Relaxed);
}

/// Acts on a Ctrl-Z that reached this process, and returns when the shell continues it.
pub fn if_asked() {
    if IS_ASKED.load(Ordering::Relaxed) {
        let running = RUNNING.lock();
        if IS_ASKED.swap(false, Ordering::Relaxed) {
            stop_with(&running.leaders, Signal::SIGTSTP);
        }
    }
}

/// Stops our whole job, since the command that had the terminal has stopped.
pub fn own_job(signal: Signal) {
    let running = RUNNING.lock();
    // Only `raise` is sure to stop this thread before it returns, so the group's copy is ignored here.
    let _restore = Disposition::set(signal, SigHandler::SigIgn);
    let _ = killpg(getpgrp(), signal);
    stop_with(&running.leaders, signal);
}

fn stop_with(leaders: &[Pid], signal: Signal) {
    let (sessions, groups): (Vec<Pid>, Vec<Pid>) = leaders
        .iter()
        .partition(|leader| getsid(Some(**leader)) == Ok(**leader));
    for group in groups {
        let _ = killpg(group, Signal::SIGTSTP);
    }
    // The system discards TSTP in a session that has no shell.
    for session in &sessions {
        let _ = killpg(*session, Signal::SIGSTOP);
    }
    let strays = in_other_groups(&sessions);
    for stray in &strays {
        let _ = kill(*stray, Signal::SIGSTOP);
    }
    let restore = Disposition::set(signal, SigHandler::SigDfl);
    let _ = raise(signal);
    drop(restore);
    for stray in strays {
        let _ = kill(stray, Signal::SIGCONT);
    }
    for leader in leaders {
        let _ = killpg(*leader, Signal::SIGCONT);
    }
}

/// The members of these sessions that have left the leader's group, as what `timeout` or another `tools` starts has.
fn in_other_groups(sessions: &[Pid]) -> Vec<Pid> {
    let mut strays = Vec::new();
    if sessions.is_empty() {
        return strays;
    }
    for process in table::all() {
        if let Some(session) = process.session
            && session != process.group
            && sessions.contains(&Pid::from_raw(session))
        {
            strays.push(Pid::from_raw(process.pid));
        }
    }
    strays
}
