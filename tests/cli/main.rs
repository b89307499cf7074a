//! The integration tests: the real binary, with real SQLite, processes and peers.

mod models;
mod support;
