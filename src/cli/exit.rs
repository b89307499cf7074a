//! The one place where an error or a status becomes words and an exit code.

use std::process::ExitCode;

use serde_json::json;

use super::ui::out;
use crate::domain::{Run, Status};
use crate::error::{Code, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CliExit(pub u8);

impl CliExit {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
    const USAGE: Self = Self(2);
    const DENIED: Self = Self(3);
    const AWAITING_APPROVAL: Self = Self(4);
    const TIMED_OUT: Self = Self(124);
    pub const CANCELLED: Self = Self(130);

    /// The code of a run's own command, where that says how the run ended.
    pub fn of_command(run: &Run) -> Option<Self> {
        let code = u8::try_from(run.exit_code?).ok()?;
        (run.status().is_success() || (run.status() == Status::Failed && code != 0))
            .then_some(Self(code))
    }

    pub fn success_if(is_well: bool) -> Self {
        if is_well {
            Self::SUCCESS
        } else {
            Self::FAILURE
        }
    }
}

impl From<Status> for CliExit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed | Status::Skipped => Self::SUCCESS,
            Status::Failed | Status::Interrupted | Status::Queued | Status::Running => {
                Self::FAILURE
            }
            Status::Denied => Self::DENIED,
            Status::AwaitingApproval => Self::AWAITING_APPROVAL,
            Status::TimedOut => Self::TIMED_OUT,
            Status::Cancelled => Self::CANCELLED,
        }
    }
}

impl From<Code> for CliExit {
    fn from(code: Code) -> Self {
        match code {
            Code::Failed | Code::Storage => Self::FAILURE,
            Code::Usage | Code::InvalidInput | Code::NotFound | Code::BrokenDefinition => {
                Self::USAGE
            }
            Code::Denied => Self::DENIED,
            Code::TimedOut => Self::TIMED_OUT,
            Code::Cancelled => Self::CANCELLED,
        }
    }
}

impl From<CliExit> for ExitCode {
    fn from(exit: CliExit) -> Self {
        Self::from(exit.0)
    }
}

pub fn report(error: &Error, as_json: bool) -> CliExit {
    if as_json && out::failure().is_none() {
        out::json(&json!({"error": error}));
    } else {
        out::error(&error.message, error.hint.as_deref());
    }
    error.code.into()
}

/// Prints what clap refused, or the help that was asked for.
pub fn report_usage(error: &clap::Error) -> CliExit {
    if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        return report(&usage_error(error), true);
    }
    // If this cannot be written, neither can an error about it.
    let _ = error.print();
    if let Some(hint) = own_hint(error) {
        out::hint(&hint);
    }
    if error.use_stderr() {
        CliExit::USAGE
    } else {
        CliExit::SUCCESS
    }
}

/// Converts clap's error to ours, which has a JSON form.
pub fn usage_error(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    // Without a subcommand, clap's text is the help.
    let message = text
        .split("\n\n")
        .next()
        .and_then(|first| first.strip_prefix("error: "));
    let tip = || {
        text.lines()
            .find_map(|line| line.trim().strip_prefix("tip: ").map(String::from))
    };
    Error::usage(crate::text::shorten(
        message.unwrap_or("a subcommand is required"),
        500,
    ))
    .hint(
        own_hint(error)
            .or_else(tip)
            .unwrap_or_else(|| "add --help to see the usage".into()),
    )
}

/// The hint of an error from one of our value parsers, which clap does not print.
fn own_hint(error: &clap::Error) -> Option<String> {
    let cause = std::error::Error::source(error)?;
    cause.downcast_ref::<Error>()?.hint.clone()
}
