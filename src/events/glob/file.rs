//! What can be known of a file without reading it.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AtFlags, OFlag, open};
use nix::sys::stat::{FileStat, Mode, fstatat, lstat, stat};

use crate::workspace::FileIdentity;

#[derive(Debug, Clone)]
pub struct File {
    /// Absolute.
    pub path: PathBuf,
    pub state: FileState,
    /// A hash of `path` and `state`.
    pub stamp: u64,
}

/// What `stat` says of a file. A folder has only its kind, since its times also change with files that the globs
/// leave out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FileState {
    pub kind: FileKind,
    pub size: u64,
    /// Nanoseconds since 1970, as is `touched`.
    pub modified: i64,
    /// When the inode last changed. Unlike `modified`, a copy or a move cannot set it back.
    pub touched: i64,
    pub identity: FileIdentity,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum FileKind {
    Plain,
    Executable,
    Link,
    #[default]
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

impl File {
    pub fn new(path: PathBuf, state: FileState) -> Self {
        let mut hasher = DefaultHasher::new();
        (path.as_os_str(), state).hash(&mut hasher);
        Self {
            path,
            state,
            stamp: hasher.finish(),
        }
    }
}

impl FileState {
    /// The state of the file at `path`, following links.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::new(&stat(path)?))
    }

    /// A hash that changes when the file is written. It leaves out `touched`, which `chmod`, `ln` and a move change
    /// too.
    pub fn write_stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.size, self.modified, self.identity).hash(&mut hasher);
        hasher.finish()
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, FileKind::Plain | FileKind::Executable)
    }

    #[allow(clippy::unnecessary_cast, reason = "the types differ by system")]
    fn new(file: &FileStat) -> Self {
        let kind = match file.st_mode & libc::S_IFMT {
            libc::S_IFDIR => return Self::default(),
            libc::S_IFREG if file.st_mode & libc::S_IXUSR != 0 => FileKind::Executable,
            libc::S_IFREG => FileKind::Plain,
            libc::S_IFLNK => FileKind::Link,
            _ => FileKind::Special,
        };
        let nanoseconds =
            |whole: i64, part| whole.saturating_mul(1_000_000_000).saturating_add(part);
        Self {
            kind,
            size: file.st_size.cast_unsigned(),
            modified: nanoseconds(file.st_mtime, file.st_mtime_nsec),
            touched: nanoseconds(file.st_ctime, file.st_ctime_nsec),
            identity: (file.st_dev as u64, file.st_ino),
        }
    }
}

/// Calls `stat` relative to an open folder, which spares the kernel from resolving each whole path.
#[derive(Default)]
pub struct StatReader {
    folder: Vec<u8>,
    opened: Option<OwnedFd>,
}

impl StatReader {
    /// The state of the file at `path`. A link is not followed.
    pub fn state_of(&mut self, path: &Path) -> io::Result<FileState> {
        let bytes = path.as_os_str().as_bytes();
        let name_start = memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1);
        let (folder, name) = bytes.split_at(name_start);
        if self.folder != folder {
            let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
            self.opened = open(OsStr::from_bytes(folder), flags, Mode::empty()).ok();
            self.folder = folder.to_vec();
        }
        let file = match &self.opened {
            Some(folder) => fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?,
            None => lstat(path)?,
        };
        Ok(FileState::new(&file))
    }
}
