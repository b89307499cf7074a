//! Tells whether the process or thread that claimed some work is still alive.
//!
//! A claim locks one byte of a shared file, at a random offset that is its owner's id. The kernel drops the
//! lock when the process dies, so neither a reused pid, a reboot nor a pid namespace can mislead. A thread
//! that cannot finish its work drops its claim, and the same recovery takes over.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

// On Linux the lock also covers a child between fork and exec, when recovery could not yet find it by its tag.
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK, F_SETLKW as AWAIT_LOCK};
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{
    F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK, F_OFD_SETLKW as AWAIT_LOCK,
};
use nix::fcntl::fcntl;
use parking_lot::Mutex;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};

use super::Store;
use crate::domain::RunId;
use crate::error::{Error, Result};

const FILE_NAME: &str = "owners.lock";

/// The id of whoever claimed a tree or a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(pub(super) i64);

/// Keeps an owner alive until it is dropped.
pub struct OwnerClaim {
    pub owner: Owner,
    lock_file: Arc<LockFile>,
}

/// The lock file of one state folder. A store shares it with its clones, its other connections and its claims.
///
/// Outside Linux, closing any descriptor of a file drops all of the process's locks on it. So it is opened once, only
/// when an owner is claimed or asked about, and a process must do both through one store.
pub(super) struct LockFile {
    /// `None` for a graph in memory, which no other process can see.
    path: Option<PathBuf>,
    file: OnceLock<File>,
    /// The owners that are locked through this file, as the kernel does not show a descriptor its
    /// own locks.
    held: Mutex<BTreeSet<Owner>>,
}

impl Owner {
    /// An owner that is never alive.
    pub const NOBODY: Self = Self(0);
}

impl Store {
    pub fn new_claim(&self) -> Result<OwnerClaim> {
        let owner = Owner((RunId::generate().0 >> 2).cast_signed() | 1);
        self.lock_file.lock(owner).map_err(|cause| {
            let path = self.state_dir.join(FILE_NAME);
            Error::storage(format!("cannot lock {}: {cause}", path.display()))
                .hint("the state folder must be writable, and on a file system that has locks")
        })?;
        Ok(OwnerClaim {
            owner,
            lock_file: Arc::clone(&self.lock_file),
        })
    }

    /// The owner of what is queued through this store, alive from now until its last clone is dropped.
    pub fn keeper(&self) -> Result<Owner> {
        if let Some(claim) = self.keeper.claim.get() {
            return Ok(claim.owner);
        }
        let claim = self.new_claim()?;
        Ok(self.keeper.claim.get_or_init(|| claim).owner)
    }

    /// Whether an owner's claim is still held. When the kernel cannot say, the answer is yes, so
    /// that a live run is never taken for dead.
    pub fn is_alive(&self, owner: Owner) -> bool {
        self.lock_file.is_locked(owner).unwrap_or(true)
    }
}

impl Drop for OwnerClaim {
    fn drop(&mut self) {
        self.lock_file.unlock(self.owner);
    }
}

impl LockFile {
    /// `state_dir` is empty for a graph in memory.
    pub fn of(state_dir: &Path) -> Self {
        let is_on_disk = !state_dir.as_os_str().is_empty();
        Self {
            path: is_on_disk.then(|| state_dir.join(FILE_NAME)),
            file: OnceLock::new(),
            held: Mutex::default(),
        }
    }

    fn lock(&self, owner: Owner) -> std::io::Result<()> {
        if let Some(file) = self.open()? {
            fcntl(
                file,
                SET_LOCK(&byte_lock(owner, libc::F_WRLCK as libc::c_short)),
            )?;
        }
        self.held.lock().insert(owner);
        Ok(())
    }

    fn unlock(&self, owner: Owner) {
        if let Some(file) = self.file.get() {
            let _ = fcntl(
                file,
                SET_LOCK(&byte_lock(owner, libc::F_UNLCK as libc::c_short)),
            );
        }
        self.held.lock().remove(&owner);
    }

    pub fn is_held_here(&self, owner: Owner) -> bool {
        self.held.lock().contains(&owner)
    }

    /// Sleeps until another process's owner is gone.
    pub fn wait_until_free(&self, owner: Owner) -> std::io::Result<()> {
        if let Some(file) = self.open()? {
            fcntl(
                file,
                AWAIT_LOCK(&byte_lock(owner, libc::F_RDLCK as libc::c_short)),
            )?;
            self.unlock(owner);
        }
        Ok(())
    }

    /// A number that tells this file from the one in a copy of the state folder.
    pub fn identity(&self) -> Option<i64> {
        let file = self.open().ok()??.metadata().ok()?;
        Some((file.dev().rotate_left(40) ^ file.ino()).cast_signed())
    }

    fn is_locked(&self, owner: Owner) -> std::io::Result<bool> {
        if self.is_held_here(owner) {
            return Ok(true);
        }
        let Some(file) = self.open()? else {
            return Ok(false);
        };
        // Asking for a read lock overlooks the one that `wait_until_free` holds for a moment.
        let mut lock = byte_lock(owner, libc::F_RDLCK as libc::c_short);
        fcntl(file, GET_LOCK(&mut lock))?;
        Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
    }

    fn open(&self) -> std::io::Result<Option<&File>> {
        let Some(path) = &self.path else {
            return Ok(None);
        };
        // The lock keeps two threads from both opening the file, as one of them would close its
        // descriptor again.
        let _turn = self.held.lock();
        if let Some(file) = self.file.get() {
            return Ok(Some(file));
        }
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)?;
        Ok(Some(self.file.get_or_init(|| file)))
    }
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
