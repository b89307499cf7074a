//! The commands that `tools --help` lists under "Remote callers".

pub mod mcp;
pub mod serve;
pub mod token;
