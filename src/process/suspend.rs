//! Handles Ctrl-Z for the commands that do not have the terminal: they stop and continue with this process.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigHandler, Signal, kill, killpg, raise};
use nix::unistd::{Pid, getpgrp, getsid};
use parking_lot::Mutex;

use super::disposition::Disposition;
use super::table;
use crate::stop;

/// A SIGTSTP has arrived, and has not been acted on.
static IS_ASKED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<RunningCommands> = Mutex::new(RunningCommands {
    leaders: Vec::new(),
    handlers: None,
});

struct RunningCommands {
    leaders: Vec<Pid>,
    /// The handlers are installed only while there are commands, whose supervisors call `suspend_if_asked`.
    handlers: Option<[Disposition; 2]>,
}

/// Makes a command stop and continue with this process, until this is dropped.
pub struct Registration(Pid);

impl Registration {
    pub fn new(leader: Pid) -> Self {
        let mut running = RUNNING.lock();
        running.leaders.push(leader);
        if running.handlers.is_none() && !stop::is_ignored(libc::SIGTSTP) {
            let handler = SigHandler::Handler(on_signal);
            running.handlers = Some([
                Disposition::set(Signal::SIGTSTP, handler),
                Disposition::set(Signal::SIGCONT, handler),
            ]);
        }
        Self(leader)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut running = RUNNING.lock();
        running.leaders.retain(|leader| *leader != self.0);
        if running.leaders.is_empty() {
            running.handlers = None;
        }
        drop(running);
        suspend_if_asked();
    }
}

/// Notes a SIGTSTP. A SIGCONT, from a `fg` that comes before we have stopped, cancels the request.
extern "C" fn on_signal(signal: libc::c_int) {
    IS_ASKED.store(signal == libc::SIGTSTP, Ordering::Relaxed);
}

/// Acts on a Ctrl-Z that reached this process, and returns when the shell continues it.
pub fn suspend_if_asked() {
    if IS_ASKED.load(Ordering::Relaxed) {
        let running = RUNNING.lock();
        if IS_ASKED.swap(false, Ordering::Relaxed) {
            suspend_with(&running.leaders, Signal::SIGTSTP);
        }
    }
}

/// Stops our whole job, since the command that had the terminal has stopped.
pub fn suspend_own_job(signal: Signal) {
    let running = RUNNING.lock();
    // Only `raise` is sure to stop this thread before it returns, so we ignore the signal that goes to our group.
    let _restore = Disposition::set(signal, SigHandler::SigIgn);
    let _ = killpg(getpgrp(), signal);
    suspend_with(&running.leaders, signal);
}

/// Stops the commands and then this process. Once the shell continues this process, continues the commands.
fn suspend_with(leaders: &[Pid], signal: Signal) {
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

/// Returns the members of these sessions that have left the leader's group, as a child of `timeout` or of `tools` has.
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
