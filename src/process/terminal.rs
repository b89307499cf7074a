//! Job control. A command has its own process group, so the terminal must be lent to it as a shell would.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{SigHandler, Signal, killpg, raise};
use nix::sys::stat::fstat;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::disposition::Disposition;
use super::{Exit, Terminal, program, suspend, tty};

/// One command at a time can have the terminal.
static CLAIM: Mutex<()> = Mutex::new(());
/// A Ctrl-C has gone only to a command, so `die_of_interrupt` must pass it on to the rest of our own job.
static MUST_FORWARD_INTERRUPT: AtomicBool = AtomicBool::new(false);

/// The sole right to lend the terminal, with the modes that it had before the command started.
pub(super) struct TerminalClaim {
    tty: File,
    modes: Option<Termios>,
    _exclusive: MutexGuard<'static, ()>,
}

impl TerminalClaim {
    pub fn take() -> Option<Self> {
        let tty = tty::open()?;
        Some(Self {
            _exclusive: CLAIM.try_lock().ok()?,
            modes: tcgetattr(&tty).ok(),
            tty,
        })
    }

    pub fn start_job(self, group: Pid, terminal: Terminal) -> TerminalJob {
        let is_interactive = terminal == Terminal::Interactive;
        let is_shared =
            !is_interactive && (is_pipe(std::io::stdout()) || is_pipe(std::io::stdin()));
        let mut job = TerminalJob {
            claim: self,
            group,
            is_interactive,
            is_shared,
            loan: None,
            was_lent: false,
            sentinel: None,
            has_seen_interrupt: false,
        };
        if !is_shared {
            job.lend();
        }
        job
    }
}

/// A running command that may have the terminal. Dropping this takes the terminal back and restores its modes.
pub(super) struct TerminalJob {
    claim: TerminalClaim,
    group: Pid,
    is_interactive: bool,
    /// We are part of a pipeline. A neighbour such as `less` needs the terminal too, so the command gets it only on demand.
    is_shared: bool,
    /// Set while the command has the terminal. We are then in the background, and ignore the signals that would stop us
    /// for touching the terminal.
    loan: Option<[Disposition; 2]>,
    was_lent: bool,
    /// An idle member of the group. Its death shows a Ctrl-C that the command caught or ignored.
    sentinel: Option<Child>,
    has_seen_interrupt: bool,
}

impl TerminalJob {
    /// Gives the command the terminal, if it is ours to give.
    fn lend(&mut self) {
        if tcgetpgrp(&self.claim.tty) != Ok(getpgrp()) {
            return;
        }
        if self.is_shared && !self.was_lent {
            self.claim.modes = tcgetattr(&self.claim.tty).ok();
        }
        self.loan.get_or_insert_with(|| {
            [
                Disposition::set(Signal::SIGTTIN, SigHandler::SigIgn),
                Disposition::set(Signal::SIGTTOU, SigHandler::SigIgn),
            ]
        });
        self.was_lent = true;
        let _ = tcsetpgrp(&self.claim.tty, self.group);
        // The command may already have been stopped for touching the terminal.
        let _ = killpg(self.group, Signal::SIGCONT);
    }

    fn take_back(&mut self) {
        let Some(_loan) = self.loan.take() else {
            return;
        };
        // If we were stopped and put in the background meanwhile, the shell has the terminal and keeps it.
        let holder = tcgetpgrp(&self.claim.tty).ok();
        if holder.is_some_and(|holder| holder == self.group || killpg(holder, None).is_err()) {
            let _ = tcsetpgrp(&self.claim.tty, getpgrp());
        }
        if self.is_shared {
            let _ = killpg(getpgrp(), Signal::SIGCONT);
        }
    }

    /// Sets the modes only if the command may have changed them, and we are in the foreground.
    fn set_modes(&self, modes: Option<&Termios>) {
        if let Some(modes) = modes
            && self.was_lent
            && tcgetpgrp(&self.claim.tty) == Ok(getpgrp())
        {
            let _ = tcsetattr(&self.claim.tty, SetArg::TCSANOW, modes);
        }
    }

    /// Puts back the modes from before the command, which may still have the terminal.
    pub fn restore_modes(&mut self) {
        if let Some(modes) = self.claim.modes.clone()
            && let Some(tty) = self.lent_terminal()
        {
            let _ = tcsetattr(tty, SetArg::TCSANOW, &modes);
        }
    }

    /// Lends the terminal to the command if need be, and returns it. Returns `None` while we are in the background.
    pub fn lent_terminal(&mut self) -> Option<&File> {
        self.lend();
        self.loan.is_some().then_some(&self.claim.tty)
    }

    /// Starts a helper in the command's group.
    pub fn start_member(&self, helper: &mut Command) -> Option<Child> {
        helper.process_group(self.group.as_raw()).spawn().ok()
    }

    /// Takes the terminal back before output goes down a pipeline. A pager that is stopped for want of the terminal would
    /// never read that output.
    pub fn yield_to_pipeline(&mut self) {
        if self.is_shared {
            self.take_back();
        }
    }

    /// Handles a command that has stopped, by Ctrl-Z or for want of the terminal, and returns once it is running again.
    pub fn stopped(&mut self, signal: Signal) {
        let wants_terminal = matches!(signal, Signal::SIGTTIN | Signal::SIGTTOU);
        if !wants_terminal && self.loan.is_none() {
            return;
        }
        let holder = tcgetpgrp(&self.claim.tty);
        if !wants_terminal || ![Ok(getpgrp()), Ok(self.group)].contains(&holder) {
            let command_modes = if self.loan.is_some() {
                tcgetattr(&self.claim.tty).ok()
            } else {
                None
            };
            self.take_back();
            self.set_modes(self.claim.modes.as_ref());
            suspend::suspend_own_job(if wants_terminal {
                signal
            } else {
                Signal::SIGTSTP
            });
            self.set_modes(command_modes.as_ref());
        }
        self.lend();
        let _ = killpg(self.group, Signal::SIGCONT);
    }

    /// Returns whether a Ctrl-C has gone to the command instead of to us since the last call.
    pub fn take_interrupt(&mut self, exit: Option<Exit>) -> bool {
        let sentinel_status = self.reap_sentinel(exit.is_some());
        if self.sentinel.is_none() && self.loan.is_some() && !self.is_interactive && exit.is_none()
        {
            self.sentinel = self.start_member(program::cat().stdin(Stdio::piped()));
        }

        let is_new = match sentinel_status {
            // Ctrl-C reaches the whole group. If the sentinel did not die of it, a SIGINT was not from the keyboard.
            Some(status) => status.signal() == Some(libc::SIGINT),
            // A command that ends quickly has had no sentinel, so its own exit must tell.
            None => {
                self.loan.is_some()
                    && exit == Some(Exit::Signal(libc::SIGINT))
                    && !self.has_seen_interrupt
            }
        };
        if is_new {
            self.has_seen_interrupt = true;
            MUST_FORWARD_INTERRUPT.store(true, Ordering::Relaxed);
        }
        is_new
    }

    /// Returns the sentinel's status if it has ended. Once the command has exited, the sentinel is killed first.
    fn reap_sentinel(&mut self, has_command_exited: bool) -> Option<ExitStatus> {
        let sentinel = self.sentinel.as_mut()?;
        let status = if has_command_exited {
            sentinel.kill().ok()?;
            sentinel.wait().ok()?
        } else {
            sentinel.try_wait().ok()??
        };
        self.sentinel = None;
        Some(status)
    }

    /// Must be called before we interrupt the command ourselves, so that the signal does not count as a Ctrl-C.
    pub fn expect_interrupt(&mut self) {
        self.has_seen_interrupt = true;
        self.stop_sentinel();
    }

    fn stop_sentinel(&mut self) {
        if let Some(mut sentinel) = self.sentinel.take() {
            let _ = sentinel.kill().and_then(|()| sentinel.wait());
        }
    }
}

impl Drop for TerminalJob {
    fn drop(&mut self) {
        self.take_back();
        self.set_modes(self.claim.modes.as_ref());
        self.stop_sentinel();
    }
}

/// Ends this process by SIGINT. A shell goes on with its script unless it got the Ctrl-C too, and its child died of it.
pub fn die_of_interrupt() {
    let _restore = Disposition::set(Signal::SIGINT, SigHandler::SigDfl);
    if MUST_FORWARD_INTERRUPT.load(Ordering::Relaxed) {
        let _ = killpg(getpgrp(), Signal::SIGINT);
    }
    let _ = raise(Signal::SIGINT);
}

fn is_pipe(stream: impl AsFd) -> bool {
    fstat(stream)
        .is_ok_and(|stat| matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK))
}
