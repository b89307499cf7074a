//! The commands that `tools --help` lists under "Start and run".

pub mod exec;
pub mod graph;
pub mod init;
pub mod list;
pub mod run;
pub mod show;
