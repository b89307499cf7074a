use serde::{Deserialize, Serialize};

/// JSON text with a reference in place of each secret. `Mask` makes it, and opens it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed(pub String);
