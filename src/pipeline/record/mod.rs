//! Writes each change of a run that is being driven, and then tells the frontend. Whatever it writes is masked.
//!
//! A tree has one `Recorder`, and each of its runs a `Record`. The methods of `Record` are in four files: `run_record`
//! has those that the others share, and `checkpoints`, `progress` and `ending` have one job each.

mod checkpoints;
mod draft;
mod ending;
mod input;
mod progress;
mod recorder;
mod run_record;

pub use draft::RunDraft;
pub use input::whole_input;
pub use recorder::{Ownership, Recorder};
pub use run_record::Record;
