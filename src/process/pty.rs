//! Pseudo-terminals for a command's output, one for each stream, so that the two can be logged apart.
//!
//! The user's terminal stays the command's standard input and `/dev/tty`. So keys never pass through us, what was typed
//! ahead is left for the shell, and a background process is not hung up when the command ends.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Stdio};
use std::rc::{Rc, Weak};

use nix::sys::termios::{LocalFlags, OutputFlags, SetArg, Termios, tcgetattr, tcsetattr};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{Winsize, tcgetwinsize, tcsetwinsize};

use super::terminal::TerminalJob;
use super::{Stream, program};

/// The pseudo-terminals of one command.
#[derive(Default)]
pub struct Ptys {
    all: Vec<Pty>,
    size: Option<Winsize>,
    /// The modes that were copied from a pseudo-terminal to the user's terminal.
    mirrored: Option<Termios>,
    /// A `cat` in the command's group, which copies keys to a pseudo-terminal that is being read.
    key_relay: Option<Child>,
}

struct Pty {
    stream: Stream,
    /// `Pipes` owns the master, so that the command's writes fail once `Pipes` has closed it.
    master: Weak<OwnedFd>,
    initial_modes: Termios,
}

impl Ptys {
    /// Opens a pseudo-terminal for `stream`, and returns our end and the command's.
    pub fn open(&mut self, stream: Stream) -> io::Result<(Rc<OwnedFd>, OwnedFd)> {
        let mut modes = with_own_terminal(|terminal| tcgetattr(terminal))?;
        // The user's terminal turns newlines into CR LF, so the log gets them as they were written.
        modes.output_flags.remove(OutputFlags::OPOST);
        let pty = nix::pty::openpty(None, &modes)?;
        fcntl_setfd(&pty.master, FdFlags::CLOEXEC)?;
        fcntl_setfd(&pty.slave, FdFlags::CLOEXEC)?;
        let size = with_own_terminal(|terminal| tcgetwinsize(terminal))?;
        tcsetwinsize(&pty.master, size)?;
        self.size = Some(size);
        let master = Rc::new(pty.master);
        self.all.push(Pty {
            stream,
            initial_modes: tcgetattr(&master)?,
            master: Rc::downgrade(&master),
        });
        Ok((master, pty.slave))
    }

    pub fn has(&self, stream: Stream) -> bool {
        self.all.iter().any(|pty| pty.stream == stream)
    }

    /// Gives the pseudo-terminals the size of the user's terminal, and returns whether that size had changed.
    pub fn copy_size(&mut self) -> bool {
        let Some(known) = self.size else {
            return false;
        };
        let size = with_own_terminal(|terminal| tcgetwinsize(terminal)).unwrap_or(known);
        if (size.ws_row, size.ws_col) == (known.ws_row, known.ws_col) {
            return false;
        }
        self.size = Some(size);
        for master in self.all.iter().filter_map(|pty| pty.master.upgrade()) {
            let _ = tcsetwinsize(master, size);
        }
        true
    }

    /// Copies the modes that the command has set on an output to the user's terminal, for programs that take their output
    /// for the keyboard too. curses sets its modes on standard output and reads standard input. `less` sets them on
    /// standard error and reads that too, so keys must be relayed there.
    pub fn mirror_modes(&mut self, job: &mut TerminalJob) {
        let changed = self.all.iter().rev().find_map(|pty| {
            let master = pty.master.upgrade()?;
            let modes = tcgetattr(&master).ok()?;
            (!are_same_modes(&modes, &pty.initial_modes)).then_some((pty.stream, master, modes))
        });
        let Some((stream, master, mut modes)) = changed else {
            self.stop_key_relay();
            if self.mirrored.take().is_some() {
                job.restore_modes();
            }
            return;
        };

        let is_read = stream == Stream::Stderr && !modes.local_flags.contains(LocalFlags::ICANON);
        modes.output_flags.insert(OutputFlags::OPOST);
        if is_read {
            modes.local_flags.remove(LocalFlags::ECHO);
        }
        if !self
            .mirrored
            .as_ref()
            .is_some_and(|mirrored| are_same_modes(mirrored, &modes))
        {
            let Some(tty) = job.lent_terminal() else {
                return;
            };
            let _ = tcsetattr(tty, SetArg::TCSANOW, &modes);
            self.mirrored = Some(modes);
        }

        let is_relaying = self
            .key_relay
            .as_mut()
            .is_some_and(|key_relay| matches!(key_relay.try_wait(), Ok(None)));
        if !is_read {
            self.stop_key_relay();
        } else if !is_relaying {
            self.key_relay = start_key_relay(job, &master);
        }
    }

    /// Must be called before the command's group is waited for, or the terminal is taken back.
    pub fn stop_key_relay(&mut self) {
        if let Some(mut key_relay) = self.key_relay.take() {
            let _ = key_relay.kill().and_then(|()| key_relay.wait());
        }
    }
}

impl Drop for Ptys {
    fn drop(&mut self) {
        self.stop_key_relay();
    }
}

/// `==` would also compare the parts of the struct that the kernel does not fill, which musl leaves uninitialised.
fn are_same_modes(a: &Termios, b: &Termios) -> bool {
    let keys = [
        libc::VMIN,
        libc::VTIME,
        libc::VINTR,
        libc::VQUIT,
        libc::VSUSP,
        libc::VEOF,
        libc::VLNEXT,
    ];
    a.input_flags == b.input_flags
        && a.output_flags == b.output_flags
        && a.control_flags == b.control_flags
        && a.local_flags == b.local_flags
        && keys
            .iter()
            .all(|&key| a.control_chars[key] == b.control_chars[key])
}

/// The relay joins the command's group, because only the group that has the terminal may read it.
fn start_key_relay(job: &mut TerminalJob, master: &OwnedFd) -> Option<Child> {
    let keyboard = job.lent_terminal()?.try_clone().ok()?;
    let mut cat = program::cat();
    cat.stdin(keyboard)
        .stdout(Stdio::from(master.try_clone().ok()?));
    job.start_member(&mut cat)
}

/// Calls `ask` with whichever of our own output streams is a terminal.
fn with_own_terminal<T>(ask: impl FnOnce(std::os::fd::BorrowedFd) -> T) -> T {
    if io::stdout().is_terminal() {
        ask(io::stdout().as_fd())
    } else {
        ask(io::stderr().as_fd())
    }
}
