//! The one error type: a kind for programs, a message and a hint for people.

use std::fmt::{self, Display};

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It decides the exit code, the HTTP status and a run's final status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    InvalidInput,
    NotFound,
    BrokenDefinition,
    Failed,
    Storage,
    Denied,
    TimedOut,
    Cancelled,
}

#[derive(Debug, Clone, Serialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// For invalid input: the parts of the message that are about one value each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldFault>,
}

/// What is wrong with one value of an input.
#[derive(Debug, Clone, Serialize)]
pub struct FieldFault {
    /// The parameter, and then the keys and indexes that lead to the value. Empty for the input as a whole.
    pub path: Vec<String>,
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            fields: Vec::new(),
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Code::Usage, message)
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn broken(message: impl Into<String>) -> Self {
        Self::new(Code::BrokenDefinition, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Code::Failed, message)
    }

    pub fn storage(message: impl Into<String>) -> Self {
        Self::new(Code::Storage, message)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(Code::Denied, message)
    }

    /// The error for a bug in this program, such as a panic that was caught.
    pub fn own_fault() -> Self {
        Self::failed("tools hit a fault of its own").hint("please report it")
    }

    /// Adds what the user can do about it.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    /// Replaces the hint if a new one is given.
    pub fn maybe_hint(self, hint: Option<String>) -> Self {
        Self {
            hint: hint.or(self.hint),
            ..self
        }
    }

    /// Records which value of the input is at fault, and the part of the message that is about that value.
    pub fn about(self, path: Vec<String>, message: impl Into<String>) -> Self {
        Self {
            fields: vec![FieldFault {
                path,
                message: message.into(),
            }],
            ..self
        }
    }

    /// For a caller who has no command line: drops advice about which flag to pass.
    pub fn without_flags(mut self) -> Self {
        if self.code == Code::InvalidInput {
            self.hint.take_if(|hint| hint.contains(" --"));
        }
        self
    }

    /// Prefixes the message with where the error happened, keeping the kind and the hint.
    pub fn within(self, place: impl Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a foreign error into a failure that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("{}: {cause}", doing())))
    }
}
