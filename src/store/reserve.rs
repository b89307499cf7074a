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
    let may_be_written = || getrlimit(Resource::RLIMIT_FSIZE).is_ok_and(|(largest, _)| largest >= BYTES as _);
    if !path.exists()
        && free_bytes(state_dir) >= 2 * BYTES
        && may_be_written()
        && let Ok(mut file) = File::options().write(true).create_new(true).mode(0o600).open(&path)
        && io::copy(&mut io::repeat(0).take(BYTES), &mut file).is_err()
    {
        let _ = std::fs::remove_file(path);
    }
}

pub(super) fn free_bytes(folder: &Path) -> u64 {
    let free =
        statvfs(folder).map(|disk| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()));
    free.ok().and_then(|free| free.try_into().ok()).unwrap_or(u64::MAX)
}

impl Store {
    /// Gives up the reserve if the disk is all but full, and says whether it did.
    pub fn release_reserve(state_dir: &Path) -> bool {
        free_bytes(state_dir) < BYTES && std::fs::remove_file(state_dir.join(FILE_NAME)).is_ok()
    }
}
