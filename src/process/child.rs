//! The process that leads a command's group: learning at once that it ended or stopped.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::Exit;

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

    /// Becomes readable when the process ends.
    pub fn exit_notice(&self) -> Option<BorrowedFd<'_>> {
        self.exit_notice.as_ref().map(AsFd::as_fd)
    }

    /// A notice is good once: macOS also gives it for a process that merely stopped.
    pub fn forget_notice(&mut self) {
        self.exit_notice = None;
    }

    /// Collects the exit if there is one, and returns the signal if the process has newly stopped.
    pub fn refresh(&mut self) -> io::Result<Option<Signal>> {
        if self.exit.is_some() {
            return Ok(None);
        }
        let mut status = 0;
        // SAFETY: `status` outlives the call. nix's waitpid fails on death by a real-time signal.
        match unsafe {
            libc::waitpid(
                self.pid.as_raw(),
                &mut status,
                libc::WNOHANG | libc::WUNTRACED,
            )
        } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {}
            _ if libc::WIFSTOPPED(status) => {
                return Ok(Signal::try_from(libc::WSTOPSIG(status)).ok());
            }
            _ if libc::WIFSIGNALED(status) => {
                self.exit = Some(Exit::Signal(libc::WTERMSIG(status)))
            }
            _ => self.exit = Some(Exit::Code(libc::WEXITSTATUS(status))),
        }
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

/// Keeps a process that we no longer wait for from staying a zombie in a daemon.
pub fn reap_later(pid: Pid) {
    let _ = std::thread::Builder::new().spawn(move || nix::sys::wait::waitpid(pid, None));
}

/// Whoever started us may have left SIGCHLD ignored, which makes the system discard exit codes.
pub fn keep_exit_codes() {
    // SAFETY: reads the disposition into a plain C struct, and replaces only SIG_IGN, with the default.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
}

#[cfg(target_os = "linux")]
fn pidfd(pid: Pid) -> Option<OwnedFd> {
    use std::os::fd::FromRawFd;
    // SAFETY: the call takes no pointers, and a descriptor that it returns is new and ours.
    unsafe {
        let fd = libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

#[cfg(not(target_os = "linux"))]
fn pidfd(_: Pid) -> Option<OwnedFd> {
    None
}

/// Without pidfds, a thread closes a pipe when the process ends, leaving the exit to be collected.
fn waiting_thread(pid: Pid) -> Option<OwnedFd> {
    let (notice, writer) = io::pipe().ok()?;
    let wait = move || {
        // SAFETY: `info` is a plain C struct that outlives the call.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(
                libc::P_PID,
                pid.as_raw() as libc::id_t,
                &mut info,
                libc::WEXITED | libc::WNOWAIT,
            );
        }
        drop(writer);
    };
    std::thread::Builder::new()
        .spawn(wait)
        .ok()
        .map(|_| notice.into())
}
