//! The integration tests: the real binary, with real SQLite, processes and peers.

#[cfg(target_os = "linux")]
mod approvals;
mod journal;
mod limits;
mod mcp_serve;
mod models;
mod processes;
mod sandbox;
mod secrets;
mod sql;
mod storage;
mod support;
mod terminal;
