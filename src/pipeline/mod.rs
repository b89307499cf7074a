//! The one way to run a tool. Every route builds a `Request`; only `gate` can let it reach an executor.
//!
//! The modules here import one another by name and never in a circle, which a test checks.

mod asides;
pub mod check_in;
mod children;
mod cleanup;
mod cleanup_values;
mod decide;
mod deps;
pub mod diff;
mod drive;
mod earlier;
mod embedding;
mod excerpt;
mod executor;
mod freshness;
mod frontend;
mod gate;
mod holdback;
mod journal;
mod launcher;
mod lock;
mod log_reader;
mod log_writer;
mod made;
mod modes;
mod output;
mod places;
mod preview;
mod publish;
mod record;
mod recover;
mod rehearsal;
mod render;
mod request;
mod resending;
mod resume;
mod retry;
mod sources;
mod start;
mod streams;
mod task;
#[cfg(test)]
mod tests;
mod transition;
mod tree;
mod trial;

pub use asides::asides_of;
pub use decide::{Ruling, approve, deny, writes_definitions};
pub use embedding::embed_outside_a_run;
pub use excerpt::cut;
pub use frontend::{Answer, Frontend, Question, Questions, Reading, Starting, Update};
pub use log_reader::{LogPiece, LogReader};
pub use recover::{
    apply_retention, cancel, close_tree, is_stopping, recover, recover_jobs, tell_of_slow,
};
pub use rehearsal::FirstRequest;
pub use request::{Fired, Grants, Origin, Persistence, Request, Turn};
pub use resume::{Taken, run_queued};
pub use retry::{refuse_retry_without_stdin, retry_request};
pub use sources::Footprint;
pub use start::{Prepared, prepare, prepare_with, refuse, run_job};
pub use trial::{Account, Trial};
