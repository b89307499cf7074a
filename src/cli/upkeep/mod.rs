//! The commands that `tools --help` lists under "Upkeep".

pub mod backup;
pub mod complete;
pub mod doctor;
pub mod man;
pub mod prune;
