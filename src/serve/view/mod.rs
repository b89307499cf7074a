//! What a remote caller gets, by the API, MCP or the event stream.
//!
//! Each view names its fields, so a new field of a record stays on this machine until it is added here.

mod diff;
mod journal;
mod message;
mod run;
mod screen;
mod sight;
mod status;
mod trigger;

pub use diff::DiffView;
pub use journal::shared_journal;
pub use run::{DetailView, RunView, StepView};
pub use screen::Screen;
pub use sight::{CardWriters, Sight};
pub use status::PauseView;
pub use trigger::DismissedView;
