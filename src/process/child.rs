//! Waits for the process that leads a command's group, and learns at once when it exits or stops.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use rustix::process::{WaitId, WaitIdOptions, WaitOptions, waitid, waitpid};

use super::Exit;
use crate::stop;

pub struct Leader {
    pub pid: Pid,
    pub exit: Option<Exit>,
    exit_notice: Option<OwnedFd>,
}

impl Leader {
    pub fn new(pid: u32) -> Self {
        let pid = Pid::from_raw(pid.cast_signed());
        Self {
            pid,
            exit: None,
            exit_notice: pidfd(pid).or_else(|| waiting_thread(pid)),
        }
    }

    /// Returns a descriptor that becomes readable when the process exits.
    pub fn exit_notice(&self) -> Option<BorrowedFd<'_>> {
        self.exit_notice.as_ref().map(AsFd::as_fd)
    }

    /// Discards the notice once it has fired. It would stay readable, and macOS also fires it for a process that only stopped.
    pub fn forget_notice(&mut self) {
        self.exit_notice = None;
    }

    /// Reaps the process if it has exited. Returns the signal if it has newly stopped.
    pub fn refresh(&mut self) -> io::Result<Option<Signal>> {
        if self.exit.is_some() {
            return Ok(None);
        }
        // nix's `waitpid` fails on death by a real-time signal.
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        let Some((_, status)) = waitpid(Some(for_rustix(self.pid)), options)? else {
            return Ok(None);
        };
        if let Some(signal) = status.stopping_signal() {
            return Ok(Signal::try_from(signal).ok());
        }
        self.exit = match status.terminating_signal() {
            Some(signal) => Some(Exit::Signal(signal)),
            None => status.exit_status().map(Exit::Code),
        };
        Ok(None)
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        if self.exit.is_none() {
            reap_later(self.pid);
        }
    }
}

/// Reaps a process in the background, so that one which we no longer wait for does not stay a daemon's zombie.
pub fn reap_later(pid: Pid) {
    let _ = std::thread::Builder::new().spawn(move || nix::sys::wait::waitpid(pid, None));
}

/// Whoever started us may have left SIGCHLD ignored, which makes the system discard exit codes.
pub fn keep_exit_codes() {
    if stop::is_ignored(libc::SIGCHLD) {
        // SAFETY: the default disposition runs no code of ours.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
}

fn for_rustix(pid: Pid) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(pid.as_raw()).expect("a child's pid is positive")
}

#[cfg(target_os = "linux")]
fn pidfd(pid: Pid) -> Option<OwnedFd> {
    use rustix::process::{PidfdFlags, pidfd_open};
    pidfd_open(for_rustix(pid), PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn pidfd(_: Pid) -> Option<OwnedFd> {
    None
}

/// Stands in for a pidfd: a thread closes a pipe when the process exits, and leaves the reaping to `refresh`.
fn waiting_thread(pid: Pid) -> Option<OwnedFd> {
    let (notice, writer) = io::pipe().ok()?;
    let wait = move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = waitid(WaitId::Pid(for_rustix(pid)), options);
        drop(writer);
    };
    std::thread::Builder::new().spawn(wait).ok()?;
    Some(notice.into())
}
