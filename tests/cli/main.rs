//! The integration tests: the real binary, with real SQLite, processes and peers.

mod models;
mod approvals;
mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
mod support;
mod terminal;
