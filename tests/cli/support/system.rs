//! Other processes and other users.

use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};

use super::{Output, Scratch, binary, wait_for};

const NOBODY: u32 = 65534;

/// The state of a process: `R`, `S`, `T` and so on.
#[cfg(target_os = "linux")]
pub fn state_of(pid: i32) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .ok()?
        .rsplit_once(") ")?
        .1
        .chars()
        .next()
}

#[cfg(not(target_os = "linux"))]
pub fn state_of(pid: i32) -> Option<char> {
    let ps = Output::of(Command::new("/bin/ps").args(["-o", "stat=", "-p", &pid.to_string()]));
    ps.stdout.trim().chars().next()
}

pub fn is_alive(pid: i32) -> bool {
    kill(Pid::from_raw(pid), None).is_ok() && !matches!(state_of(pid), Some('Z' | 'X'))
}

/// Whom a test runs `tools` as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum User {
    Current,
    /// Someone whom file modes bind: the current user, unless that is root.
    Ordinary,
}

impl User {
    pub fn each() -> Vec<Self> {
        if geteuid().is_root() {
            vec![Self::Current, Self::Ordinary]
        } else {
            vec![Self::Current]
        }
    }
}

impl Scratch {
    /// Waits for a script to write a process id to this file.
    #[track_caller]
    pub fn pid_in(&self, name: &str) -> i32 {
        wait_for(name, || {
            std::fs::read_to_string(self.path(name))
                .ok()?
                .strip_suffix('\n')?
                .parse()
                .ok()
        })
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(mode)).unwrap();
    }

    /// A program run by `user`, who is first given the whole scratch folder and a `tools` within reach.
    pub fn program_as(&self, user: User, program: &str) -> Command {
        if user == User::Current || !geteuid().is_root() {
            return self.program(program);
        }
        let folder = self.top().join("bin");
        if std::fs::create_dir(&folder).is_ok()
            && std::fs::hard_link(binary(), folder.join("tools")).is_err()
        {
            // `cp` writes the copy: if this process did, another test's fork could hold the file open, and it would
            // refuse to run.
            Output::of(self.program("cp").arg(binary()).arg(folder.join("tools"))).success();
        }
        self.give_to(NOBODY);
        let mut command = self.program(program);
        command
            .env(
                "PATH",
                format!("{}:/usr/local/bin:/usr/bin:/bin", folder.display()),
            )
            .uid(NOBODY)
            .gid(NOBODY);
        command
    }

    /// Takes the scratch folder back from another user.
    pub fn reclaim(&self) {
        self.give_to(geteuid().as_raw());
    }

    fn give_to(&self, user: u32) {
        for entry in walkdir::WalkDir::new(self.top()).into_iter().flatten() {
            // The binary there may be a hard link to the real one.
            if !entry.path().starts_with(self.top().join("bin")) {
                lchown(entry.path(), Some(user), None).unwrap();
            }
        }
    }

    pub fn run_as(&self, user: User, arguments: &[&str]) -> Output {
        Output::of(self.program_as(user, "env").arg("tools").args(arguments))
    }
}
