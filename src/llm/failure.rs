//! The error of a model call, with what its caller needs to decide whether to ask again.

use crate::error::Error;

#[derive(Debug)]
pub struct ModelFailure {
    pub error: Error,
    pub cause: ModelFailureKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ModelFailureKind {
    /// The model's context is full, so a shorter conversation may succeed.
    ContextFull,
    /// A refusal or a billing error, which asking again does not change.
    Declined,
    Other,
}

impl ModelFailure {
    /// Whether the same request would fail again.
    pub(super) fn is_lasting(&self) -> bool {
        self.cause != ModelFailureKind::Other
    }
}

impl From<Error> for ModelFailure {
    fn from(error: Error) -> Self {
        Self {
            error,
            cause: ModelFailureKind::Other,
        }
    }
}

impl From<ModelFailure> for Error {
    fn from(failure: ModelFailure) -> Self {
        failure.error
    }
}
