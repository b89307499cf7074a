//! Where a crontab is kept, and how it is read and replaced.

use std::fmt::{self, Display};
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use crate::clock::Timestamp;
use crate::domain::Name;
use crate::error::{Context, Error, Result};
use crate::surroundings::Surroundings;
use crate::{limits, process, text};

pub const SYSTEM_FOLDER: &str = "/etc/cron.d";

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    /// The current user's crontab, through the `crontab` on PATH.
    User,
    File(PathBuf),
}

impl Location {
    /// The workspace's own file in /etc/cron.d. Cron ignores a name with anything but letters, digits, `-` and `_`.
    pub fn system(root: &Path) -> Self {
        let unique = &text::digest(&root.to_string_lossy())[..8];
        let folder = root
            .file_name()
            .and_then(|name| Name::from_words(&name.to_string_lossy()));
        let readable = folder.map(|name| format!("{name}-")).unwrap_or_default();
        Self::File(Path::new(SYSTEM_FOLDER).join(format!("tools-{readable}{unique}")))
    }

    /// The crontab's bytes. They are empty only if it is known that there is no crontab: any other failure must stop a
    /// write.
    pub fn read(&self, surroundings: &Surroundings) -> Result<Vec<u8>> {
        match self {
            Self::File(path) => match fs::File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
                file => {
                    let file = file.context(|| format!("cannot read {self}"))?;
                    text::bytes_of(file, limits::FILE_BYTES).map_err(|error| error.within(self))
                }
            },
            Self::User => {
                let output = crontab("-l", None, surroundings)?;
                let said = String::from_utf8_lossy(&output.stderr).to_lowercase();
                // BusyBox says "can't open" where the others say "no crontab".
                let has_none = said.contains("no crontab")
                    || (said.contains("can't open") && said.contains("no such file"));
                if output.status.success() {
                    Ok(without_header(&output.stdout).to_vec())
                } else if has_none {
                    Ok(Vec::new())
                } else {
                    Err(failure("crontab -l", &output))
                }
            }
        }
    }

    /// Replaces `old` with `new`, and gives the copy of `old` that it first made in `backups`.
    pub fn replace(
        &self,
        old: &[u8],
        new: &[u8],
        backups: &Path,
        surroundings: &Surroundings,
    ) -> Result<Option<PathBuf>> {
        if old == new {
            return Ok(None);
        }
        let mut backup = None;
        if !old.is_empty() {
            let copy = back_up(old, backups, surroundings.clock.now())
                .context(|| format!("cannot back up {self} in {}", backups.display()))?;
            backup = Some(copy);
        }
        match self {
            Self::User => {
                let output = crontab("-", Some(new), surroundings)?;
                if !output.status.success() {
                    return Err(failure("crontab", &output));
                }
            }
            Self::File(path) => write_file(path, new).map_err(|error| {
                let failure = Error::failed(format!("cannot write {self}: {error}"));
                match error.kind() {
                    ErrorKind::PermissionDenied => failure.hint("run it with sudo"),
                    _ => failure,
                }
            })?,
        }
        Ok(backup)
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("your crontab"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

fn crontab(argument: &str, input: Option<&[u8]>, surroundings: &Surroundings) -> Result<Output> {
    let program = process::find_program("crontab", surroundings).ok_or_else(|| {
        Error::failed("there is no `crontab` on PATH")
            .hint("install cron, or keep `tools daemon` running instead")
    })?;
    let run = || -> std::io::Result<Output> {
        let mut command = process::helper(&program);
        // The messages must be in English, so that "no crontab" can be told from a failure.
        command.arg(argument).env("LC_ALL", "C");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let written = match child.stdin.take() {
            Some(mut stdin) => stdin.write_all(input.unwrap_or_default()),
            None => Ok(()),
        };
        let output = child.wait_with_output()?;
        // If `crontab` failed, its own message says more than a broken pipe would.
        if output.status.success() {
            written?;
        }
        Ok(output)
    };
    run().context(|| format!("cannot run {}", program.display()))
}

/// Some `crontab`s list the three lines that they put first, and would add them again at each write.
fn without_header(mut listed: &[u8]) -> &[u8] {
    while let [first, second, third, rest] =
        listed.splitn(4, |byte| *byte == b'\n').collect::<Vec<_>>()[..]
        && first.starts_with(b"# DO NOT EDIT THIS FILE")
        && [second, third].iter().all(|line| line.starts_with(b"# ("))
    {
        listed = rest;
    }
    listed
}

fn failure(command: &str, output: &Output) -> Error {
    let said = String::from_utf8_lossy(&output.stderr);
    Error::failed(format!(
        "`{command}` failed ({}): {}",
        output.status,
        said.trim()
    ))
    .hint("the crontab was not changed")
}

fn back_up(content: &[u8], folder: &Path, now: Timestamp) -> std::io::Result<PathBuf> {
    let prefix = now.format("crontab-%Y%m%d-%H%M%S-").to_string();
    let (mut file, path) = tempfile::Builder::new()
        .prefix(&prefix)
        .rand_bytes(4)
        .suffix(".bak")
        .tempfile_in(folder)?
        .keep()?;
    file.write_all(content)?;
    file.sync_all()?;
    Ok(path)
}

/// Replaces the file in one step, because cron may read it at any moment. An emptied file is removed.
fn write_file(path: &Path, content: &[u8]) -> std::io::Result<()> {
    if content.is_empty() {
        return fs::remove_file(path);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    let old = fs::metadata(&path).ok();
    if let Some(old) = &old {
        std::os::unix::fs::chown(file.path(), Some(old.uid()), Some(old.gid()))?;
    }
    file.as_file()
        .set_permissions(old.map_or(fs::Permissions::from_mode(0o644), |old| old.permissions()))?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|error| error.error)?;
    Ok(())
}
