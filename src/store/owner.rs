//! Whether the process that claimed something still lives.
//!
//! Each process locks one byte of a shared file, at a random offset that is its id. The kernel drops the
//! lock when the process dies, so neither a reused pid, a reboot nor a pid namespace can mislead.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{LazyLock, OnceLock};

// On Linux the lock also covers a child between fork and exec, when recovery could not yet find it by its tag.
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK};
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK};
use nix::fcntl::fcntl;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};

use super::Store;
use crate::domain::RunId;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner(i64);

static THIS_PROCESS: LazyLock<Owner> = LazyLock::new(|| Owner((RunId::generate().0 >> 2).cast_signed()));

/// Opened once and never closed: closing any descriptor of the file would drop the process's lock.
static LOCK_FILE: OnceLock<Result<File>> = OnceLock::new();

impl Owner {
    /// Never alive.
    pub const NOBODY: Self = Self(0);

    /// For looking, where `Store::owner` is for claiming.
    pub(super) fn this_process() -> Self {
        *THIS_PROCESS
    }
}

impl Store {
    /// This process, known to be alive from now until it ends.
    pub fn owner(&self) -> Result<Owner> {
        self.lock_file().map(|_| *THIS_PROCESS)
    }

    /// When the kernel cannot say, the answer is yes: a live run is never taken for dead.
    pub fn is_alive(&self, owner: Owner) -> bool {
        let is_locked = |file: &File| {
            let mut lock = byte_lock(owner);
            fcntl(file, GET_LOCK(&mut lock)).is_err() || lock.l_type != libc::F_UNLCK as libc::c_short
        };
        owner == *THIS_PROCESS || self.lock_file().map_or(true, is_locked)
    }

    fn lock_file(&self) -> Result<&'static File> {
        let path = self.state_dir.join("owners.lock");
        let open = || -> std::io::Result<File> {
            let file = File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&path)?;
            fcntl(&file, SET_LOCK(&byte_lock(*THIS_PROCESS)))?;
            Ok(file)
        };
        let explain = |cause| {
            Error::storage(format!("cannot lock {}: {cause}", path.display()))
                .hint("the state folder must be writable, and on a file system that has locks")
        };
        LOCK_FILE.get_or_init(|| open().map_err(explain)).as_ref().map_err(Clone::clone)
    }
}

fn byte_lock(owner: Owner) -> libc::flock {
    // SAFETY: `flock` is a plain C struct, whose fields differ between systems.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as libc::c_short;
    lock.l_whence = libc::SEEK_SET as libc::c_short;
    lock.l_start = owner.0 as libc::off_t & libc::off_t::MAX;
    lock.l_len = 1;
    lock
}

impl ToSql for Owner {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(target)
    }
}

impl FromSql for Owner {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}
