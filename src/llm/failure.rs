//! The error of a model call, with what its caller needs to decide whether to ask again.

use crate::error::Error;

#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The model's context is full, so a shorter conversation may succeed.
    ContextFull,
    /// A refusal or a billing error, which asking again does not change.
    Declined,
    Other,
}

impl Failure {
    /// Whether the same request would fail again.
    pub(super) fn is_lasting(&self) -> bool {
        self.cause != Cause::Other
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            cause: Cause::Other,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
