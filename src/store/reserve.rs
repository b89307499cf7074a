//! Room that is set aside for `prune`.
//!
//! On a full disk SQLite can delete nothing: it must first write to its log, and cannot empty that into the database.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::statvfs;

use super::Store;

const FILE_NAME: &str = "graph.reserve";

/// Twice what the log holds when SQLite checkpoints it.
const BYTES: u64 = 2 << 20;

/// Makes the reserve if it is missing and as much again stays free. Nothing else depends on it, so it may fail.
pub(super) fn keep(state_dir: &Path) {
    let path = state_dir.join(FILE_NAME);
    let may_be_written =
        || getrlimit(Resource::RLIMIT_FSIZE).is_ok_and(|(largest, _)| largest >= BYTES as _);
    if !path.exists()
        && free_bytes(state_dir) >= 2 * BYTES
        && may_be_written()
        && let Ok(mut file) = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
        && io::copy(&mut io::repeat(0).take(BYTES), &mut file).is_err()
    {
        let _ = std::fs::remove_file(path);
    }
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
    /// Gives up the reserve if the disk is all but full, and says whether it did.
    pub fn release_reserve(state_dir: &Path) -> bool {
        free_bytes(state_dir) < BYTES && std::fs::remove_file(state_dir.join(FILE_NAME)).is_ok()
    }
}
