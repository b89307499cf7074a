//! The one way to run a tool. Every route builds a `Request`; only `gate` can let it reach an executor.
//!
//! The modules here import one another by name and never in a circle, which a test checks.

mod artifacts;
mod call_slots;
pub mod check_in;
mod children;
mod cleanup;
mod cleanup_variables;
mod decide;
mod deps;
mod diagnostics;
pub mod diff;
mod drive;
mod embedding;
mod excerpt;
mod executor;
mod first_request;
mod freshness;
mod frontend;
mod gate;
mod journal;
mod launcher;
mod lock;
mod log_reader;
mod log_writer;
mod modes;
mod output;
mod preview;
mod prior_calls;
mod publish;
mod record;
mod recover;
mod render;
mod request;
mod resending;
mod resume;
mod retry;
mod sources;
mod start;
mod stdout_buffer;
mod streams;
mod task;
mod test_executor;
#[cfg(test)]
mod tests;
mod transition;
mod tree;

pub use decide::{DecisionParams, approve, deny, writes_definitions};
pub use diagnostics::diagnostics_of;
pub use embedding::embed_outside_a_run;
pub use excerpt::cut;
pub use first_request::FirstRequest;
pub use frontend::{Answer, CommandStart, Frontend, OutputMode, Question, Questions, Update};
pub use log_reader::{LogPiece, LogReader};
pub use recover::{
    apply_retention, cancel, close_tree, is_stopping, recover, recover_jobs, report_slow_run,
};
pub use request::{Grants, Origin, Request, RetryWindow, TriggerOrigin, Turn};
pub use resume::{JobOutcome, run_queued};
pub use retry::{refuse_retry_without_stdin, retry_request};
pub use sources::ToolGlobs;
pub use start::{Prepared, prepare, prepare_with, refuse, run_job};
pub use test_executor::{TestExecutor, TestObservations};
