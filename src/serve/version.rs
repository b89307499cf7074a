//! Tells when the definitions or the settings have changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::domain::{Kind, Word};
use crate::error::Result;
use crate::workspace::{SETTINGS_FILE, Session};
use crate::{limits, text};

/// A hash of all the definitions and the settings. What `sync` reports would not do, since another process may
/// sync first.
pub fn definitions_version(session: &Session) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for kind in Kind::ALL {
        let digests: BTreeMap<_, _> = session
            .store
            .files(*kind)?
            .into_iter()
            .map(|(name, file)| (name, file.digest))
            .collect();
        digests.hash(&mut hasher);
    }
    let settings_file = session.workspace.root.join(SETTINGS_FILE);
    let settings = text::read_bytes(&settings_file, limits::FILE_BYTES).ok();
    settings.hash(&mut hasher);
    Ok(hasher.finish())
}
