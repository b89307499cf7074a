//! The commands that `tools --help` lists under "See what happened".

pub mod history;
pub mod runs;
pub mod stats;
pub mod status;
