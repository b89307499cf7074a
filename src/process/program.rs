//! Finding programs on PATH, and starting those that `tools` runs for its own purposes.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{AccessFlags, access, setsid};

use crate::surroundings::Surroundings;

/// The folders that are searched when PATH is not set.
pub(super) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Returns the file that a shell would run for `name`.
pub fn find_program(name: &str, surroundings: &Surroundings) -> Option<PathBuf> {
    let search_path = surroundings
        .variable_os("PATH")
        .unwrap_or(DEFAULT_PATH.as_ref());
    find_program_on(name, search_path, Path::new("."))
}

/// Like `find_program`, for a command that runs in `cwd` with this PATH.
pub fn find_program_on(name: &str, search_path: &OsStr, cwd: &Path) -> Option<PathBuf> {
    if name.contains('/') {
        let file = cwd.join(name);
        return is_executable(&file).then_some(file);
    }
    std::env::split_paths(search_path)
        .map(|folder| cwd.join(folder).join(name))
        .find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, AccessFlags::X_OK).is_ok()
}

/// A program that `tools` runs for its own purposes, such as an editor or `crontab`.
#[expect(clippy::disallowed_methods, reason = "this is its one home")]
pub fn helper(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// `cat`, with its output discarded. It is the smallest process that lives exactly as long as its input stays open.
pub(super) fn cat() -> Command {
    let found = find_program_on("cat", DEFAULT_PATH.as_ref(), Path::new("/"));
    let mut cat = helper(found.unwrap_or_else(|| "cat".into()));
    cat.current_dir("/")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    cat
}

/// Makes the program start with no controlling terminal, as the leader of its own group.
pub(super) fn start_in_new_session(command: &mut Command) {
    let new_session = || {
        setsid()?;
        Ok(())
    };
    // SAFETY: `setsid` may be called between fork and exec.
    unsafe { command.pre_exec(new_session) };
}
