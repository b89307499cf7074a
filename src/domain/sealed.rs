//! JSON that can be stored without the secrets that it held.

use serde::{Deserialize, Serialize};

/// JSON text with a reference in place of each secret. `Mask` makes it, and opens it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed(pub String);

impl Sealed {
    /// The character on both sides of a reference. Valid JSON text never holds it.
    pub const MARK: char = '\u{1}';

    pub fn holds_secret(&self) -> bool {
        self.0.contains(Self::MARK)
    }
}
