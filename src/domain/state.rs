//! Where a run stands. `State` carries what each status needs, and `Status` is its name alone.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::words;
use crate::clock::{self, Timestamp};
use crate::error::{Code, Error};

words! {
    pub enum Status {
        Queued = "queued",
        AwaitingApproval = "awaiting_approval",
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        TimedOut = "timed_out",
        Denied = "denied",
        Cancelled = "cancelled",
        Skipped = "skipped",
        Interrupted = "interrupted",
    }
}

words! {
    pub enum SkipReason {
        /// The tool's `sources`, `generates` or `up_to_date` said that there was nothing to do.
        UpToDate = "up_to_date",
        /// The tool's `skip_if` was true.
        Condition = "condition",
        /// Another run held the tool's lock.
        Lock = "lock",
        /// The query of a transform gave nothing to work on.
        NoRows = "no_rows",
        /// The tool handles notes with a model, and none is chosen.
        NoModel = "no_model",
        /// The run is a ping with a log, for a check-in that had no run going.
        LogOnly = "log_only",
        /// A test's mock said so, or the record does not say why.
        Other = "other",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    Queued,
    AwaitingApproval,
    Running,
    Ended { at: Timestamp, ending: Ending },
}

/// How a run ended. The text is its error.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Completed,
    Skipped(SkipReason),
    Failed(String),
    TimedOut(String),
    Denied(String),
    Cancelled(String),
    Interrupted(String),
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::AwaitingApproval | Self::Running)
    }

    /// Whether the run has ended or parked, so that no process is working on it.
    pub fn has_stopped(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Completed | Self::Skipped)
    }

    /// The statuses that fire `run.failed`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Interrupted)
    }
}

impl State {
    pub fn status(&self) -> Status {
        match self {
            Self::Queued => Status::Queued,
            Self::AwaitingApproval => Status::AwaitingApproval,
            Self::Running => Status::Running,
            Self::Ended { ending, .. } => ending.status(),
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Ended { ending, .. } => Some(ending),
            _ => None,
        }
    }

    pub fn ended_at(&self) -> Option<Timestamp> {
        match self {
            Self::Ended { at, .. } => Some(*at),
            _ => None,
        }
    }
}

impl Ending {
    pub fn of_error(error: &Error) -> Self {
        let message = error.message.clone();
        match error.code {
            Code::Denied => Self::Denied(message),
            Code::TimedOut => Self::TimedOut(message),
            Code::Cancelled => Self::Cancelled(message),
            Code::Usage
            | Code::InvalidInput
            | Code::NotFound
            | Code::BrokenDefinition
            | Code::Failed
            | Code::Storage => Self::Failed(message),
        }
    }

    /// Builds an ending from the three columns that store it. `None` for a status that is not final.
    pub fn from_parts(
        status: Status,
        error: Option<String>,
        skip_reason: Option<SkipReason>,
    ) -> Option<Self> {
        let error = error.unwrap_or_else(|| status.to_string());
        match status {
            Status::Queued | Status::AwaitingApproval | Status::Running => None,
            Status::Completed => Some(Self::Completed),
            Status::Skipped => Some(Self::Skipped(skip_reason.unwrap_or(SkipReason::Other))),
            Status::Failed => Some(Self::Failed(error)),
            Status::TimedOut => Some(Self::TimedOut(error)),
            Status::Denied => Some(Self::Denied(error)),
            Status::Cancelled => Some(Self::Cancelled(error)),
            Status::Interrupted => Some(Self::Interrupted(error)),
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Completed => Status::Completed,
            Self::Skipped(_) => Status::Skipped,
            Self::Failed(_) => Status::Failed,
            Self::TimedOut(_) => Status::TimedOut,
            Self::Denied(_) => Status::Denied,
            Self::Cancelled(_) => Status::Cancelled,
            Self::Interrupted(_) => Status::Interrupted,
        }
    }

    /// Whether the ending shows that the work has been done. A skip for any other reason is no failure, but shows
    /// nothing.
    pub fn shows_work_done(&self) -> bool {
        matches!(self, Self::Completed | Self::Skipped(SkipReason::UpToDate))
    }

    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Completed | Self::Skipped(_) => None,
            Self::Failed(error)
            | Self::TimedOut(error)
            | Self::Denied(error)
            | Self::Cancelled(error)
            | Self::Interrupted(error) => Some(error),
        }
    }

    pub fn skip_reason(&self) -> Option<SkipReason> {
        match self {
            Self::Skipped(reason) => Some(*reason),
            _ => None,
        }
    }
}

/// A state is four keys of a run's record.
impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ending = self.ending();
        let completed_at = self.ended_at().map(clock::format_timestamp);
        let mut map = serializer.serialize_map(Some(4))?;
        map.serialize_entry("status", &self.status())?;
        map.serialize_entry("skip_reason", &ending.and_then(Ending::skip_reason))?;
        map.serialize_entry("error", &ending.and_then(Ending::error))?;
        map.serialize_entry("completed_at", &completed_at)?;
        map.end()
    }
}
