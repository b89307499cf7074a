//! Whether whoever claimed something is still at it.
//!
//! A claim locks one byte of a shared file, at a random offset that is its owner's id. The kernel drops the
//! lock when the process dies, so neither a reused pid, a reboot nor a pid namespace can mislead. A thread
//! that cannot finish its work drops its claim, and the same recovery takes over.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;

// On Linux the lock also covers a child between fork and exec, when recovery could not yet find it by its tag.
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK};
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK};
use nix::fcntl::fcntl;
use parking_lot::Mutex;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};

use super::Store;
use crate::domain::RunId;
use crate::error::{Error, Result};

const FILE_NAME: &str = "owners.lock";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner(i64);

/// Keeps an owner alive.
pub struct Claim {
    pub owner: Owner,
    file: Option<&'static File>,
}

/// The kernel does not show a process its own locks.
static HELD_HERE: Mutex<BTreeSet<Owner>> = Mutex::new(BTreeSet::new());

/// Opened once and never closed: closing any descriptor of the file would drop the process's locks.
static LOCK_FILE: OnceLock<File> = OnceLock::new();

impl Owner {
    /// Never alive.
    pub const NOBODY: Self = Self(0);
}

impl Store {
    pub fn new_claim(&self) -> Result<Claim> {
        let owner = Owner((RunId::generate().0 >> 2).cast_signed() | 1);
        let lock = |state_dir: &Path| {
            let locked = lock_file(state_dir).and_then(|file| {
                fcntl(
                    file,
                    SET_LOCK(&byte_lock(owner, libc::F_WRLCK as libc::c_short)),
                )?;
                Ok(file)
            });
            locked.map_err(|cause| {
                Error::storage(format!(
                    "cannot lock {}: {cause}",
                    state_dir.join(FILE_NAME).display()
                ))
                .hint("the state folder must be writable, and on a file system that has locks")
            })
        };
        let file = self.shared_folder().map(lock).transpose()?;
        HELD_HERE.lock().insert(owner);
        Ok(Claim { owner, file })
    }

    /// The owner of what is queued through this store, alive from now until its last clone is dropped.
    pub fn keeper(&self) -> Result<Owner> {
        if let Some(claim) = self.keeper.claim.get() {
            return Ok(claim.owner);
        }
        let claim = self.new_claim()?;
        Ok(self.keeper.claim.get_or_init(|| claim).owner)
    }

    /// No other process can see a graph in memory.
    fn shared_folder(&self) -> Option<&Path> {
        Some(&*self.state_dir).filter(|folder| !folder.as_os_str().is_empty())
    }

    /// When the kernel cannot say, the answer is yes: a live run is never taken for dead.
    pub fn is_alive(&self, owner: Owner) -> bool {
        let is_locked = |file: &File| {
            let mut lock = byte_lock(owner, libc::F_WRLCK as libc::c_short);
            fcntl(file, GET_LOCK(&mut lock)).is_err()
                || lock.l_type != libc::F_UNLCK as libc::c_short
        };
        let is_held_here = HELD_HERE.lock().contains(&owner);
        is_held_here
            || self
                .shared_folder()
                .is_some_and(|folder| lock_file(folder).map_or(true, is_locked))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(file) = self.file {
            let _ = fcntl(
                file,
                SET_LOCK(&byte_lock(self.owner, libc::F_UNLCK as libc::c_short)),
            );
        }
        HELD_HERE.lock().remove(&self.owner);
    }
}

fn lock_file(state_dir: &Path) -> std::io::Result<&'static File> {
    static OPENING: Mutex<()> = Mutex::new(());
    let _only = OPENING.lock();
    if let Some(file) = LOCK_FILE.get() {
        return Ok(file);
    }
    let path = state_dir.join(FILE_NAME);
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    Ok(LOCK_FILE.get_or_init(|| file))
}

fn byte_lock(owner: Owner, kind: libc::c_short) -> libc::flock {
    // SAFETY: `flock` is a plain C struct, whose fields differ between systems.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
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
