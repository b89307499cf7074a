//! A file that sets disk space aside for `prune`.
//!
//! On a full disk SQLite can delete nothing: it must first write to its log, and cannot empty that into the database.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::sys::statvfs::{FsFlags, statvfs};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::process::{Resource, getrlimit};

use super::Store;

const FILE_NAME: &str = "graph.reserve";

/// The reserve's two sizes. The write-ahead log is emptied at half of the size. That waits for the
/// disk, so a long log makes many short runs quicker.
const SMALL_BYTES: u64 = 2 << 20;
const LARGE_BYTES: u64 = 16 << 20;

/// A disk with this much free gets the large reserve.
const AMPLE_BYTES: u64 = 1 << 30;

/// Makes the reserve as far as there is room, and returns how many bytes the write-ahead log may
/// grow to.
pub(super) fn keep(state_dir: &Path) -> u64 {
    let path = state_dir.join(FILE_NAME);
    let mut bytes = path.metadata().map_or(0, |file| file.len());
    if bytes < LARGE_BYTES {
        let free = free_bytes(state_dir);
        let wanted = if free >= AMPLE_BYTES {
            LARGE_BYTES
        } else {
            SMALL_BYTES
        };
        // Everything works without a reserve, so a failure is ignored.
        if bytes < wanted && free >= 2 * wanted && allocate(&path, wanted).is_ok() {
            bytes = wanted;
        }
    }
    bytes.clamp(SMALL_BYTES, LARGE_BYTES) / 2
}

fn allocate(path: &Path, bytes: u64) -> io::Result<()> {
    // Growing a file past this limit would raise a signal.
    if getrlimit(Resource::Fsize)
        .current
        .is_some_and(|largest| largest < bytes)
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    Ok(fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

pub(super) fn free_bytes(folder: &Path) -> u64 {
    free_and_all_bytes(folder).0
}

pub(super) fn free_and_all_bytes(folder: &Path) -> (u64, u64) {
    let Ok(disk) = statvfs(folder) else {
        return (u64::MAX, u64::MAX);
    };
    let bytes = |blocks| {
        (u128::from(blocks) * u128::from(disk.fragment_size()))
            .try_into()
            .unwrap_or(u64::MAX)
    };
    (bytes(disk.blocks_available()), bytes(disk.blocks()))
}

impl Store {
    /// Whether there is so little room that a write may fail at any moment.
    pub fn is_disk_full(state_dir: &Path) -> bool {
        // A read-only disk has no free space either, and some network disks report no size at all.
        let is_measured = statvfs(state_dir)
            .is_ok_and(|disk| disk.blocks() > 0 && !disk.flags().contains(FsFlags::ST_RDONLY));
        is_measured && free_bytes(state_dir) < SMALL_BYTES / 2
    }

    /// Deletes the reserve if the disk is all but full, and returns whether it did.
    pub fn release_reserve(state_dir: &Path) -> bool {
        free_bytes(state_dir) < SMALL_BYTES
            && std::fs::remove_file(state_dir.join(FILE_NAME)).is_ok()
    }
}
