//! The integration tests: the real binary, with real SQLite, processes and peers.

mod mcp_serve;
mod models;
mod approvals;
mod limits;
mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
mod storage;
mod journal;
mod models;
mod sql;
mod support;
mod terminal;
