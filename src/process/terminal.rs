//! Job control. A command has its own process group, so the terminal must be lent to it as a shell would.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{SigHandler, Signal, killpg, raise};
use nix::sys::stat::fstat;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::disposition::Disposition;
use super::{Exit, Terminal, launch, suspend};

/// One command at a time can have the terminal.
static CLAIM: Mutex<()> = Mutex::new(());
/// A Ctrl-C has gone to a command alone, so the rest of our job has yet to get it.
static OWES_INTERRUPT: AtomicBool = AtomicBool::new(false);

/// The controlling terminal, if there is one.
pub(super) fn open() -> Option<File> {
    // We never acquire one, and asking takes a lock that the whole system shares.
    static HAS_NONE: AtomicBool = AtomicBool::new(false);
    if HAS_NONE.load(Ordering::Relaxed) {
        return None;
    }
    let opened = File::options().read(true).write(true).open("/dev/tty");
    opened
        .inspect_err(|cause| {
            HAS_NONE.store(cause.raw_os_error() == Some(libc::ENXIO), Ordering::Relaxed)
        })
        .ok()
}

/// Whether we are the foreground job of a controlling terminal.
pub fn holds_terminal() -> bool {
    open().is_some_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()))
}

/// The terminal as it was before the command started.
pub(super) struct Claim {
    tty: File,
    modes: Option<Termios>,
    _only: MutexGuard<'static, ()>,
}

impl Claim {
    pub fn take() -> Option<Self> {
        let tty = open()?;
        Some(Self {
            _only: CLAIM.try_lock().ok()?,
            modes: tcgetattr(&tty).ok(),
            tty,
        })
    }

    pub fn start_job(self, group: Pid, terminal: Terminal) -> Job {
        let is_interactive = terminal == Terminal::Interactive;
        let is_shared =
            !is_interactive && (is_pipe(std::io::stdout()) || is_pipe(std::io::stdin()));
        let mut job = Job {
            claim: self,
            group,
            is_interactive,
            is_shared,
            loan: None,
            was_lent: false,
            witness: None,
            has_seen_interrupt: false,
        };
        if !is_shared {
            job.lend();
        }
        job
    }
}

pub(super) struct Job {
    claim: Claim,
    group: Pid,
    is_interactive: bool,
    /// In a pipeline a neighbour such as `less` needs the terminal too, so the command gets it only on demand.
    is_shared: bool,
    /// While the terminal is lent we are in the background, where touching it would stop us.
    loan: Option<[Disposition; 2]>,
    was_lent: bool,
    /// An idle member of the group. Its death shows a Ctrl-C that the command caught or ignored.
    witness: Option<Child>,
    has_seen_interrupt: bool,
}

impl Job {
    /// Gives the command the terminal, if it is ours to give.
    fn lend(&mut self) {
        if tcgetpgrp(&self.claim.tty) != Ok(getpgrp()) {
            return;
        }
        if self.is_shared && !self.was_lent {
            self.claim.modes = tcgetattr(&self.claim.tty).ok();
        }
        let ignore = |signal| Disposition::set(signal, SigHandler::SigIgn);
        self.loan
            .get_or_insert_with(|| [Signal::SIGTTIN, Signal::SIGTTOU].map(ignore));
        self.was_lent = true;
        let _ = tcsetpgrp(&self.claim.tty, self.group);
        // It may already have been stopped for touching the terminal.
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

    fn set_modes(&self, modes: Option<&Termios>) {
        if let Some(modes) =
            modes.filter(|_| self.was_lent && tcgetpgrp(&self.claim.tty) == Ok(getpgrp()))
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

    /// The terminal, lent to the command now if need be. `None` while we are in the background.
    pub fn lent_terminal(&mut self) -> Option<&File> {
        self.lend();
        self.loan.as_ref().map(|_| &self.claim.tty)
    }

    /// Starts a helper in the command's group.
    pub fn start_member(&self, helper: &mut Command) -> Option<Child> {
        helper.process_group(self.group.as_raw()).spawn().ok()
    }

    /// Before output goes down the pipeline: a pager that is stopped for want of the terminal would never read it.
    pub fn yield_to_pipeline(&mut self) {
        if self.is_shared {
            self.take_back();
        }
    }

    /// The command stopped, by Ctrl-Z or for want of the terminal.
    pub fn stopped(&mut self, signal: Signal) {
        let wants_terminal = matches!(signal, Signal::SIGTTIN | Signal::SIGTTOU);
        if !wants_terminal && self.loan.is_none() {
            return;
        }
        let holder = tcgetpgrp(&self.claim.tty);
        if !wants_terminal || ![Ok(getpgrp()), Ok(self.group)].contains(&holder) {
            let its_modes = self
                .loan
                .as_ref()
                .and_then(|_| tcgetattr(&self.claim.tty).ok());
            self.take_back();
            self.set_modes(self.claim.modes.as_ref());
            suspend::own_job(if wants_terminal {
                signal
            } else {
                Signal::SIGTSTP
            });
            self.set_modes(its_modes.as_ref());
        }
        self.lend();
        let _ = killpg(self.group, Signal::SIGCONT);
    }

    /// Whether a new Ctrl-C has gone to the command instead of to us. A command that ends quickly needs no witness.
    pub fn was_interrupted(&mut self, exit: Option<Exit>) -> bool {
        let fate = self.witness.as_mut().and_then(|witness| match exit {
            Some(_) => witness.kill().and_then(|()| witness.wait()).ok(),
            None => witness.try_wait().ok()?,
        });
        if fate.is_some() {
            self.witness = None;
        }
        if self.witness.is_none() && self.loan.is_some() && !self.is_interactive && exit.is_none() {
            self.witness = self.start_member(launch::sink().stdin(Stdio::piped()));
        }
        // A witness that was still alive shows that the signal was not from the keyboard.
        let died_of_it =
            fate.is_none() && self.loan.is_some() && exit == Some(Exit::Signal(libc::SIGINT));
        let is_new = fate.is_some_and(|fate| fate.signal() == Some(libc::SIGINT))
            || (died_of_it && !self.has_seen_interrupt);
        if is_new {
            self.has_seen_interrupt = true;
            OWES_INTERRUPT.store(true, Ordering::Relaxed);
        }
        is_new
    }

    /// Before we interrupt the command ourselves, which must not count as a Ctrl-C.
    pub fn expect_interrupt(&mut self) {
        self.has_seen_interrupt = true;
        self.dismiss_witness();
    }

    fn dismiss_witness(&mut self) {
        if let Some(mut witness) = self.witness.take() {
            let _ = witness.kill().and_then(|()| witness.wait());
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.take_back();
        self.set_modes(self.claim.modes.as_ref());
        self.dismiss_witness();
    }
}

/// Ends this process by SIGINT. A shell goes on with its script unless it got the Ctrl-C too, and its child died of it.
pub fn die_of_interrupt() {
    let _restore = Disposition::set(Signal::SIGINT, SigHandler::SigDfl);
    if OWES_INTERRUPT.load(Ordering::Relaxed) {
        let _ = killpg(getpgrp(), Signal::SIGINT);
    }
    let _ = raise(Signal::SIGINT);
}

/// Whether lines have been typed that nobody has read yet.
pub fn has_typeahead() -> bool {
    open().is_some_and(|tty| rustix::io::ioctl_fionread(tty).is_ok_and(|bytes| bytes > 0))
}

fn is_pipe(stream: impl AsFd) -> bool {
    fstat(stream)
        .is_ok_and(|stat| matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK))
}
