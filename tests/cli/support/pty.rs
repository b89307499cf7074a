//! A real terminal, for prompts and job control.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::{Scratch, binary, wait_for};

pub const CTRL_C: &str = "\x03";
pub const CTRL_Z: &str = "\x1a";
pub const PROMPT: &str = "ready> ";

pub struct Pty {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen earlier expectations have used up.
    seen: usize,
    child: Child,
}

impl Scratch {
    pub fn in_terminal(&self, arguments: &[&str]) -> Pty {
        Pty::start(self.program(binary()).args(arguments))
    }

    /// An interactive bash with job control, at its first prompt.
    pub fn terminal_shell(&self) -> Pty {
        let mut shell = Pty::start(
            self.program("bash")
                .args(["--norc", "--noediting", "-i"])
                .env("PS1", PROMPT),
        );
        shell.expect(PROMPT);
        shell
    }
}

impl Pty {
    /// Starts the command's program, arguments, variables and folder as the leader of a new terminal's session.
    pub fn start(template: &Command) -> Self {
        let size = Winsize {
            ws_row: 40,
            ws_col: 120,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        // The command is copied, because the harness gives commands their own group, and a group's leader cannot start
        // a session.
        let mut command = Command::new(template.get_program());
        command
            .args(template.get_args())
            .current_dir(template.get_current_dir().unwrap());
        command
            .env_clear()
            .env("TERM", "xterm")
            .env("NO_COLOR", "1");
        command.envs(
            template
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        let terminal = pty.slave.try_clone().unwrap();
        command
            .stdin(pty.slave.try_clone().unwrap())
            .stdout(pty.slave.try_clone().unwrap())
            .stderr(pty.slave);
        // SAFETY: these calls are async-signal-safe.
        unsafe {
            command.pre_exec(move || {
                // A test runner in the background leaves these signals ignored for its children.
                for signal in [
                    libc::SIGINT,
                    libc::SIGHUP,
                    libc::SIGTSTP,
                    libc::SIGTTIN,
                    libc::SIGTTOU,
                ] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                rustix::process::setsid()?;
                rustix::process::ioctl_tiocsctty(&terminal)?;
                Ok(())
            })
        };
        let child = command.spawn().unwrap();
        let keyboard = File::from(pty.master);
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let mut reader = keyboard.try_clone().unwrap();
        let shown = Arc::clone(&screen);
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self {
            keyboard,
            screen,
            seen: 0,
            child,
        }
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text` to appear after whatever was expected last.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let start = Instant::now();
        loop {
            let found =
                memchr::memmem::find(&self.screen.lock().unwrap()[self.seen..], text.as_bytes());
            if let Some(position) = found {
                self.seen += position + text.len();
                return self;
            }
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "expected {text:?} in:\n{}",
                self.screen()
            );
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Everything written so far, escapes included.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n")
    }

    pub fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        let mut size = rustix::termios::tcgetwinsize(&self.keyboard).unwrap();
        size.ws_row = rows;
        size.ws_col = columns;
        rustix::termios::tcsetwinsize(&self.keyboard, size).unwrap();
        self
    }

    /// Expects the program to die by SIGINT.
    #[track_caller]
    pub fn dies_of_interrupt(&mut self) -> &mut Self {
        let status = wait_for("the terminal's program to end", || {
            self.child.try_wait().unwrap()
        });
        assert_eq!(
            status.signal(),
            Some(libc::SIGINT),
            "{status}\n{}",
            self.screen()
        );
        self
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.keyboard)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ECHO)
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        let status = wait_for("the terminal's program to end", || {
            self.child.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(code), "{status}\n{}", self.screen());
        self
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
