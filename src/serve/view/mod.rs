//! What a remote caller gets, by the API, MCP or the event stream.
//!
//! Each view names its fields, so a new field of a record stays on this machine until it is added here.

mod diff;
mod journal;
mod message;
mod redactor;
mod run;
mod status;
mod trigger;
mod visibility;

pub use diff::DiffView;
pub use journal::shared_journal;
pub use redactor::Redactor;
pub use run::{DetailView, RunView, StepView};
pub use status::PauseView;
pub use trigger::DismissedView;
pub use visibility::{CardWriters, Visibility};
