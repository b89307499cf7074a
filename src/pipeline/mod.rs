//! The one way to run a tool. Every route builds a `Request`; only `gate` can let it reach an executor.
//!
//! The modules here import one another by name and never in a circle, which a test checks.

mod children;
mod cleanup;
mod crew;
mod deps;
mod drive;
mod earlier;
mod embedding;
mod ending;
mod excerpt;
mod executor;
mod freshness;
mod frontend;
mod gate;
mod journal;
mod launcher;
mod lock;
mod log_reader;
mod modes;
mod news;
mod output;
mod preview;
mod record;
mod recover;
mod rehearsal;
mod render;
mod request;
mod resume;
mod sources;
mod start;
mod task;
#[cfg(test)]
mod tests;
mod tree;
mod trial;

pub use embedding::embed_outside_a_run;
pub use ending::close_tree;
pub use frontend::{Answer, Frontend, Question, Questions, Reading, Update};
pub use log_reader::{LogPiece, LogReader};
pub use recover::{apply_retention, cancel, recover, recover_jobs};
pub use rehearsal::FirstRequest;
pub use request::{Grants, Origin, Persistence, Request, Turn};
pub use resume::{Ruling, approve, deny, retry_request, run_detached};
pub use sources::{Files, Patterns};
pub use start::{Prepared, prepare, prepare_with, refuse, run_job};
pub use trial::{Account, Trial};
