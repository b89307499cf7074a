//! What to start, and turning that into a `Command`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{AccessFlags, access, setsid};

use super::{TAG_VARIABLE, terminal};
use crate::domain::RunId;
use crate::error::{Error, Result};
use crate::sandbox;
use crate::surroundings::Surroundings;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Launch<'a> {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub surroundings: Surroundings,
    /// Whether the program gets the variables of `surroundings`.
    pub inherit_environment: bool,
    /// Applied in order; `None` removes.
    pub environment: Vec<(String, Option<String>)>,
    pub stdin: Stdin,
    pub terminal: Terminal,
    pub sandbox: Option<&'a sandbox::Plan>,
    pub tag: RunId,
}

pub enum Stdin {
    Null,
    Inherit,
    Pipe(io::PipeReader),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Terminal {
    /// No controlling terminal, so a prompt fails instead of waiting for nobody.
    Detached,
    /// Output is captured, and the command gets the terminal if we hold one.
    Foreground(Screens),
    /// All three streams are inherited.
    Interactive,
}

/// Which output streams are terminals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Screens {
    pub stdout: bool,
    pub stderr: bool,
}

impl Screens {
    pub const NONE: Self = Self {
        stdout: false,
        stderr: false,
    };
}

impl Launch<'_> {
    /// A sandboxed command gets the terminal only if it is declared interactive.
    pub(super) fn may_use_terminal(&self) -> bool {
        match self.terminal {
            Terminal::Detached => false,
            Terminal::Foreground(_) => self.sandbox.is_none(),
            Terminal::Interactive => true,
        }
    }

    /// The streams that get a pseudo-terminal. A pager on one needs the keyboard, which a sandbox withholds.
    pub fn screens(&self) -> Screens {
        match self.terminal {
            Terminal::Foreground(screens) if self.may_use_terminal() => screens,
            _ => Screens::NONE,
        }
    }

    fn search_path(&self) -> OsString {
        let declared = self.environment.iter().rfind(|(name, _)| name == "PATH");
        let path = declared.map_or_else(
            || self.surroundings.variable_os("PATH").map(Into::into),
            |(_, path)| path.clone().map(Into::into),
        );
        let path = path.unwrap_or_else(|| DEFAULT_PATH.into());
        let Some(plan) = self.sandbox else {
            return path;
        };
        // An unreadable ~/.pyenv/shims/python3 must not stand in front of a usable /usr/bin/python3.
        let readable =
            std::env::split_paths(&path).filter(|dir| plan.check_read(&self.cwd.join(dir)).is_ok());
        std::env::join_paths(readable)
            .ok()
            .filter(|path| !path.is_empty())
            .unwrap_or(DEFAULT_PATH.into())
    }

    /// Says why the program did not start, where the system's own words mislead.
    pub(super) fn explain(&self, cause: &io::Error) -> Error {
        let program = self.argv.first().map_or("", String::as_str);
        let error = |reason: &str| Error::failed(format!("cannot run `{program}`: {reason}"));
        match cause.raw_os_error() {
            _ if !self.cwd.is_dir() => {
                error(&format!("its cwd, {}, is not a folder", self.cwd.display()))
            }
            Some(libc::ENOENT) => error("the interpreter on its `#!` line was not found")
                .hint("check that line, and that the file does not have Windows line endings"),
            Some(libc::ENOEXEC) => {
                error("it is not a program").hint("start a script with a `#!` line")
            }
            Some(libc::E2BIG) => {
                error("its arguments and environment are too large for the system")
                    .hint("pass a large value through `stdin`")
            }
            None if cause.kind() == io::ErrorKind::InvalidInput => {
                error("an argument or variable contains a NUL character")
                    .hint("pass it through `stdin`")
            }
            _ => error(&cause.to_string()),
        }
    }
}

/// The program in a group of its own, with its environment, folder and sandbox. Streams are left to the caller.
pub fn command(launch: &Launch) -> Result<Command> {
    let Some((name, arguments)) = launch.argv.split_first() else {
        return Err(Error::failed("the command is empty"));
    };
    if let Some(plan) = launch.sandbox {
        plan.make_folders()?;
    }
    let search_path = launch.search_path();
    // Given a full path, std uses posix_spawn even when the environment differs from ours.
    let mut command = helper(locate(name, &search_path, launch)?);
    command.arg0(name).args(arguments).current_dir(&launch.cwd);
    command.env_clear();
    if launch.inherit_environment {
        command.envs(launch.surroundings.variables());
        command.env("PWD", without_dots(&launch.cwd));
    }
    if let Some(plan) = launch.sandbox {
        command
            .env("HOME", &plan.own_folder)
            .env("TMPDIR", plan.temporary_folder());
    }
    for (name, value) in &launch.environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env(TAG_VARIABLE, launch.tag.to_string());
    // A new session costs a fork, and is needed only to leave a terminal behind.
    if !launch.may_use_terminal() && terminal::open().is_some() {
        start_in_new_session(&mut command);
    } else {
        command.process_group(0);
    }
    if let Some(plan) = launch.sandbox {
        command.env("PATH", search_path);
        plan.confine(&mut command)?;
    }
    Ok(command)
}

/// The program then has no controlling terminal, and leads its own group.
pub(super) fn start_in_new_session(command: &mut Command) {
    let leave = || {
        setsid()?;
        Ok(())
    };
    // SAFETY: `setsid` may be called between fork and exec.
    unsafe { command.pre_exec(leave) };
}

/// As POSIX wants it in `PWD`. Only `..` needs a look at the disk, since it may follow a link.
fn without_dots(folder: &Path) -> PathBuf {
    let goes_up = folder
        .components()
        .any(|part| part == std::path::Component::ParentDir);
    goes_up
        .then(|| folder.canonicalize().ok())
        .flatten()
        .unwrap_or_else(|| folder.components().collect())
}

fn locate(name: &str, search_path: &OsStr, launch: &Launch) -> Result<PathBuf> {
    let error = |reason: &str| Error::failed(format!("cannot run `{name}`: {reason}"));
    let Some(program) = search(name, search_path, &launch.cwd) else {
        let file = launch.cwd.join(name);
        return Err(match (name.contains('/'), file.is_file()) {
            (true, true) => {
                error("it is not executable").hint(format!("run `chmod +x` on {}", file.display()))
            }
            (true, false) => error(&format!("there is no such program as {}", file.display())),
            (false, true) => error("it was not found on PATH")
                .hint(format!("write `./{name}` for the file here")),
            (false, false) => match launch
                .sandbox
                .and_then(|_| find_program(name, &launch.surroundings))
            {
                Some(outside) => error(&format!(
                    "the sandbox does not allow reading {}",
                    outside.display()
                ))
                .hint("add its folder to `sandbox.read`"),
                None if name.contains(' ') => error("it was not found on PATH")
                    .hint("give each argument as its own item of `command`, or use `script`"),
                None => error("it was not found on PATH").hint("install it, or give its full path"),
            },
        });
    };
    launch
        .sandbox
        .map_or(Ok(()), |plan| plan.check_read(&program))?;
    Ok(program)
}

/// Where a shell would find `name`.
pub fn find_program(name: &str, surroundings: &Surroundings) -> Option<PathBuf> {
    let search_path = surroundings
        .variable_os("PATH")
        .unwrap_or(DEFAULT_PATH.as_ref());
    search(name, search_path, Path::new("."))
}

/// Like `find_program`, for a command that runs in `cwd` with this PATH.
pub fn search(name: &str, search_path: &OsStr, cwd: &Path) -> Option<PathBuf> {
    let runnable = |file: &PathBuf| file.is_file() && access(file, AccessFlags::X_OK).is_ok();
    if name.contains('/') {
        return Some(cwd.join(name)).filter(runnable);
    }
    std::env::split_paths(search_path)
        .map(|folder| cwd.join(folder).join(name))
        .find(runnable)
}

/// A program that `tools` runs for its own purposes, such as an editor or `crontab`.
#[expect(clippy::disallowed_methods, reason = "this is its one home")]
pub fn helper(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// `cat`, reading into nothing: the smallest process that lives exactly as long as a pipe does.
pub(super) fn sink() -> Command {
    let mut cat = helper(
        search("cat", DEFAULT_PATH.as_ref(), Path::new("/")).unwrap_or_else(|| "cat".into()),
    );
    cat.current_dir("/")
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null());
    cat
}
