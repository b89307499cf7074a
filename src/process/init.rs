//! Does the work of `init` when `tools` is a container's first process.

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::error::{Context, Result};

/// As PID 1, runs this command line again as a child, forwards signals to it, reaps orphans, and returns the child's exit
/// code. Otherwise returns `None` at once. The child is needed because reaping orphans in the process that runs tools
/// would steal the tools' exit codes.
pub fn run_as_init() -> Result<Option<u8>> {
    if std::process::id() != 1 {
        return Ok(None);
    }
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])
        .context(|| "cannot handle signals".into())?;
    let start = || {
        super::helper(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .spawn()
    };
    let started = start().context(|| "cannot start under PID 1".into())?;
    let child = Pid::from_raw(started.id().cast_signed());

    for signal in signals.forever() {
        if signal != SIGCHLD {
            let _ = kill(child, Signal::try_from(signal).ok());
        }
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if pid == child => return Ok(Some(code as u8)),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => {
                    return Ok(Some(128 + signal as u8));
                }
                Ok(WaitStatus::StillAlive) | Err(nix::errno::Errno::ECHILD) => break,
                _ => {}
            }
        }
    }
    Ok(None)
}
