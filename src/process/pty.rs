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

use super::terminal::Job;
use super::{Stream, launch};

#[derive(Default)]
pub struct Ptys {
    all: Vec<Pty>,
    size: Option<Winsize>,
    /// The modes that the user's terminal has been given in a pseudo-terminal's place.
    mirrored: Option<Termios>,
    /// A `cat` in the command's group, which copies keys to a pseudo-terminal that is being read.
    typist: Option<Child>,
}

struct Pty {
    stream: Stream,
    /// Its reader owns it, so that closing it there fails the command's writes.
    master: Weak<OwnedFd>,
    first_modes: Termios,
}

impl Ptys {
    /// Gives our end and the command's.
    pub fn open(&mut self, stream: Stream) -> io::Result<(Rc<OwnedFd>, OwnedFd)> {
        let mut modes = on_screen(|screen| tcgetattr(screen))?;
        // The user's terminal turns newlines into CR LF, so the log gets them as they were written.
        modes.output_flags.remove(OutputFlags::OPOST);
        let pty = nix::pty::openpty(None, &modes)?;
        fcntl_setfd(&pty.master, FdFlags::CLOEXEC)?;
        fcntl_setfd(&pty.slave, FdFlags::CLOEXEC)?;
        let size = on_screen(|screen| tcgetwinsize(screen))?;
        tcsetwinsize(&pty.master, size)?;
        self.size = Some(size);
        let master = Rc::new(pty.master);
        self.all.push(Pty {
            stream,
            first_modes: tcgetattr(&master)?,
            master: Rc::downgrade(&master),
        });
        Ok((master, pty.slave))
    }

    pub fn has(&self, stream: Stream) -> bool {
        self.all.iter().any(|pty| pty.stream == stream)
    }

    /// Gives them the terminal's size, and says whether that had changed.
    pub fn follow_size(&mut self) -> bool {
        let Some(known) = self.size else {
            return false;
        };
        let size = on_screen(|screen| tcgetwinsize(screen)).unwrap_or(known);
        if (size.ws_row, size.ws_col) == (known.ws_row, known.ws_col) {
            return false;
        }
        self.size = Some(size);
        for master in self.all.iter().filter_map(|pty| pty.master.upgrade()) {
            let _ = tcsetwinsize(master, size);
        }
        true
    }

    /// Serves programs that take their output for the keyboard too. curses sets its modes on standard output and reads
    /// standard input. `less` sets them on standard error, and reads that.
    pub fn follow_modes(&mut self, job: &mut Job) {
        let changed = self.all.iter().rev().find_map(|pty| {
            let master = pty.master.upgrade()?;
            let modes = tcgetattr(&master).ok()?;
            (!are_same(&modes, &pty.first_modes)).then_some((pty.stream, master, modes))
        });
        let Some((stream, master, mut modes)) = changed else {
            self.dismiss_typist();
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
            .is_some_and(|it| are_same(it, &modes))
        {
            let Some(tty) = job.lent_terminal() else {
                return;
            };
            let _ = tcsetattr(tty, SetArg::TCSANOW, &modes);
            self.mirrored = Some(modes);
        }
        let has_typist = self
            .typist
            .as_mut()
            .is_some_and(|typist| matches!(typist.try_wait(), Ok(None)));
        if !is_read {
            self.dismiss_typist();
        } else if !has_typist {
            self.typist = start_typist(job, &master);
        }
    }

    /// Before the command's group is waited for, or its terminal taken back.
    pub fn dismiss_typist(&mut self) {
        if let Some(mut typist) = self.typist.take() {
            let _ = typist.kill().and_then(|()| typist.wait());
        }
    }
}

impl Drop for Ptys {
    fn drop(&mut self) {
        self.dismiss_typist();
    }
}

/// `==` would also compare the parts of the struct that the kernel has none of, which musl leaves unset.
fn are_same(a: &Termios, b: &Termios) -> bool {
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

/// Only a member of the group that has the terminal may read it.
fn start_typist(job: &mut Job, master: &OwnedFd) -> Option<Child> {
    let keyboard = job.lent_terminal()?.try_clone().ok()?;
    let mut cat = launch::sink();
    cat.stdin(keyboard)
        .stdout(Stdio::from(master.try_clone().ok()?));
    job.start_member(&mut cat)
}

/// Asks whichever of our own streams is a terminal.
fn on_screen<T>(ask: impl FnOnce(std::os::fd::BorrowedFd) -> T) -> T {
    if io::stdout().is_terminal() {
        ask(io::stdout().as_fd())
    } else {
        ask(io::stderr().as_fd())
    }
}
