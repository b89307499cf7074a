//! The integration tests: the real binary, with real SQLite, processes and peers.

mod approvals;
mod arguments;
mod catalog;
mod completion;
mod definitions;
mod doctor;
mod faults;
mod formats;
mod heavy;
mod history;
mod http_requests;
mod journal;
mod layers;
mod limits;
mod manual;
mod mcp_client;
mod models;
mod packs;
mod peers;
mod processes;
mod routes;
#[cfg(target_os = "linux")]
mod sandbox;
mod screen;
mod secrets;
mod serve;
mod sql;
mod steps;
mod storage;
mod support;
mod syncing;
mod terminal;
mod triggers;
mod upgrading;
mod usage;
