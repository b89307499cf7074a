//! Makes the digests in a fingerprint useless for guessing a short secret.

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::workspace::Workspace;
use crate::{limits, text};

/// The salt is in a file beside the graph, so that neither a backup nor a query holds it.
const FILE_NAME: &str = "salt";

#[derive(Clone)]
pub struct Salt(Sha256);

impl Salt {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let file = workspace.random_file(FILE_NAME)?;
        let bytes = text::read_bytes(&file, limits::FILE_BYTES)
            .map_err(|error| error.within(file.display()))?;
        Ok(Self(Sha256::new_with_prefix(bytes)))
    }

    pub fn hasher(&self) -> Sha256 {
        self.0.clone()
    }

    pub fn digest(&self, text: &str) -> [u8; 32] {
        self.hasher().chain_update(text).finalize().into()
    }
}
