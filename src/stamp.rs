//! Tells whether a file has changed, without reading it.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use crate::clock::Clock;

/// File times are coarse, so a file this fresh could change again and keep its stamp.
const SETTLING_SECONDS: u64 = 2;

/// Makes stamps as of one moment, which is taken before the files are looked at.
#[derive(Clone, Copy)]
pub struct Stamper {
    now: i64,
}

impl Stamper {
    pub fn now() -> Self {
        Self {
            now: Clock::SYSTEM.now().timestamp(),
        }
    }

    /// Whether a file that last changed at this second cannot change again without its times showing it.
    pub fn has_settled(self, changed: i64) -> bool {
        self.now.abs_diff(changed) > SETTLING_SECONDS
    }

    /// A hash of a file's metadata that changes when the file does, or with a new release, which may read the file
    /// differently. It is never 0. `None` for a file that changed too recently for its times to be trusted.
    pub fn stamp(self, about: &Metadata) -> Option<i64> {
        if !self.has_settled(about.ctime()) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), about.ino(), about.len()).hash(&mut hasher);
        // The change time catches a sync client that puts the old modification time back.
        [
            about.mtime(),
            about.mtime_nsec(),
            about.ctime(),
            about.ctime_nsec(),
        ]
        .hash(&mut hasher);
        Some(hasher.finish().cast_signed() | 1)
    }
}
