//! The commands that `tools --help` lists under "Models".

pub mod model;
pub mod talk;
pub mod transcript;
