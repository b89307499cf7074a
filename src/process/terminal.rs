//! Job control. A command has its own process group, so the terminal must be lent to it as a shell would.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, killpg, raise, sigaction};
use nix::sys::stat::fstat;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::{Exit, Terminal, launch};

/// One command at a time can have the terminal.
static CLAIM: Mutex<()> = Mutex::new(());
/// That command's group, for the Ctrl-Z handler.
static JOB_GROUP: AtomicI32 = AtomicI32::new(0);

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
        JOB_GROUP.store(group.as_raw(), Ordering::Relaxed);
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
            _ctrl_z: Disposition::set(Signal::SIGTSTP, SigHandler::Handler(suspend_with_job)),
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
    _ctrl_z: Disposition,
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
            suspend_own_group(if wants_terminal {
                signal
            } else {
                Signal::SIGTSTP
            });
            self.set_modes(its_modes.as_ref());
        }
        self.lend();
        let _ = killpg(self.group, Signal::SIGCONT);
    }

    /// Whether Ctrl-C has gone to the command instead of to us. A command that ends quickly needs no witness.
    pub fn was_interrupted(&mut self, exit: Option<Exit>) -> bool {
        if self.witness.is_none() && self.loan.is_some() && !self.is_interactive && exit.is_none() {
            self.witness = launch::sink()
                .stdin(Stdio::piped())
                .process_group(self.group.as_raw())
                .spawn()
                .ok();
        }
        let fate = self.witness.as_mut().and_then(|witness| match exit {
            Some(_) => witness.kill().and_then(|()| witness.wait()).ok(),
            None => witness.try_wait().ok()?,
        });
        fate.is_some_and(|fate| fate.signal() == Some(libc::SIGINT))
            || (self.loan.is_some() && exit == Some(Exit::Signal(libc::SIGINT)))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.take_back();
        self.set_modes(self.claim.modes.as_ref());
        if let Some(witness) = &mut self.witness {
            let _ = witness.kill().and_then(|()| witness.wait());
        }
    }
}

/// Sends our own job the Ctrl-C that the terminal gave only to the command.
pub(super) fn pass_on_interrupt() {
    // Counted first, or a `finally` that starts now could take it for a second Ctrl-C.
    crate::stop::note_signal();
    let _ = killpg(getpgrp(), Signal::SIGINT);
}

fn is_pipe(stream: impl AsFd) -> bool {
    fstat(stream)
        .is_ok_and(|stat| matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK))
}

/// Stops our whole job, and returns when the shell continues it.
fn suspend_own_group(signal: Signal) {
    // Only `raise` is sure to stop this thread before it returns, so the group's copy is ignored here.
    let _restore = Disposition::set(signal, SigHandler::SigIgn);
    let _ = killpg(getpgrp(), signal);
    suspend(signal);
}

fn suspend(signal: Signal) {
    let _restore = Disposition::set(signal, SigHandler::SigDfl);
    let _ = raise(signal);
}

/// Ctrl-Z while we hold the terminal. It acts in the handler, so that the command stops at once with us.
extern "C" fn suspend_with_job(_: libc::c_int) {
    let (errno, group) = (
        nix::errno::Errno::last(),
        Pid::from_raw(JOB_GROUP.load(Ordering::Relaxed)),
    );
    let _ = killpg(group, Signal::SIGTSTP);
    suspend(Signal::SIGTSTP);
    let _ = killpg(group, Signal::SIGCONT);
    errno.set();
}

/// How a signal is handled, until this is dropped.
struct Disposition(Signal, Option<SigAction>);

impl Disposition {
    fn set(signal: Signal, handler: SigHandler) -> Self {
        let action = SigAction::new(
            handler,
            SaFlags::SA_RESTART | SaFlags::SA_NODEFER,
            SigSet::empty(),
        );
        // SAFETY: the one handler used here makes only async-signal-safe calls.
        Self(signal, unsafe { sigaction(signal, &action) }.ok())
    }
}

impl Drop for Disposition {
    fn drop(&mut self) {
        if let Some(previous) = &self.1 {
            // SAFETY: this puts back what was there.
            let _ = unsafe { sigaction(self.0, previous) };
        }
    }
}
