//! Describes a command to start, and turns the description into a `Command`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use super::program::{DEFAULT_PATH, find_program, find_program_on, helper, start_in_new_session};
use super::{TAG_VARIABLE, tty};
use crate::domain::RunId;
use crate::error::{Error, Result};
use crate::sandbox::SandboxPlan;
use crate::surroundings::Surroundings;

/// Everything that is needed to start a command.
pub struct Launch<'a> {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub surroundings: Surroundings,
    /// Whether the program gets the variables of `surroundings`.
    pub inherit_environment: bool,
    /// Changes to the environment, applied in order. `None` removes the variable.
    pub environment: Vec<(String, Option<String>)>,
    pub stdin: Stdin,
    pub terminal: Terminal,
    pub sandbox: Option<&'a SandboxPlan>,
    /// The value of `TAG_VARIABLE`.
    pub tag: RunId,
}

pub enum Stdin {
    Null,
    Inherit,
    Pipe(io::PipeReader),
    Bytes(Vec<u8>),
}

/// How much of the user's terminal a command gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Terminal {
    /// The command has no controlling terminal, so a prompt fails instead of waiting for ever.
    Detached,
    /// Output is captured, and the command gets the terminal if we hold one.
    Foreground(TerminalStreams),
    /// All three streams are inherited.
    Interactive,
}

/// Which output streams are terminals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TerminalStreams {
    pub stdout: bool,
    pub stderr: bool,
}

impl TerminalStreams {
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

    /// Returns the streams that get a pseudo-terminal. A sandboxed command gets none: it would start a pager, which
    /// needs the keyboard, and the sandbox withholds that.
    pub fn terminal_streams(&self) -> TerminalStreams {
        match self.terminal {
            Terminal::Foreground(terminal_streams) if self.may_use_terminal() => terminal_streams,
            _ => TerminalStreams::NONE,
        }
    }

    /// The command's PATH, without the folders that its sandbox cannot read.
    fn search_path(&self) -> OsString {
        let path = match self.environment.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, declared)) => declared.clone().map(OsString::from),
            None => self.surroundings.variable_os("PATH").map(OsString::from),
        };
        let path = path.unwrap_or_else(|| DEFAULT_PATH.into());
        let Some(plan) = self.sandbox else {
            return path;
        };
        // An unreadable ~/.pyenv/shims/python3 must not stand in front of a usable /usr/bin/python3.
        let readable =
            std::env::split_paths(&path).filter(|dir| plan.check_read(&self.cwd.join(dir)).is_ok());
        match std::env::join_paths(readable) {
            Ok(path) if !path.is_empty() => path,
            _ => DEFAULT_PATH.into(),
        }
    }

    /// Explains why the program did not start, since the system's own message often misleads.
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

/// Builds the `Command`, with its own process group, environment, folder and sandbox. The caller sets the streams.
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
    if !launch.may_use_terminal() && tty::open().is_some() {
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

/// Returns `folder` with no `.` or `..` in it, as POSIX wants `PWD`. Only `..` needs a look at the disk, since it may
/// follow a link.
fn without_dots(folder: &Path) -> PathBuf {
    let goes_up = folder.components().any(|part| part == Component::ParentDir);
    if goes_up && let Ok(real) = folder.canonicalize() {
        return real;
    }
    folder.components().collect()
}

/// Finds the program's file, which the sandbox must allow reading.
fn locate(name: &str, search_path: &OsStr, launch: &Launch) -> Result<PathBuf> {
    let Some(program) = find_program_on(name, search_path, &launch.cwd) else {
        return Err(explain_missing(name, launch));
    };
    if let Some(plan) = launch.sandbox {
        plan.check_read(&program)?;
    }
    Ok(program)
}

fn explain_missing(name: &str, launch: &Launch) -> Error {
    let error = |reason: &str| Error::failed(format!("cannot run `{name}`: {reason}"));
    let file = launch.cwd.join(name);
    if name.contains('/') {
        return if file.is_file() {
            error("it is not executable").hint(format!("run `chmod +x` on {}", file.display()))
        } else {
            error(&format!("there is no such program as {}", file.display()))
        };
    }
    if file.is_file() {
        return error("it was not found on PATH")
            .hint(format!("write `./{name}` for the file here"));
    }
    if launch.sandbox.is_some()
        && let Some(outside) = find_program(name, &launch.surroundings)
    {
        let reason = format!("the sandbox does not allow reading {}", outside.display());
        return error(&reason).hint("add its folder to `sandbox.read`");
    }
    let hint = if name.contains(' ') {
        "give each argument as its own item of `command`, or use `script`"
    } else {
        "install it, or give its full path"
    };
    error("it was not found on PATH").hint(hint)
}
