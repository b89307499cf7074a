//! The integration tests: the real binary, with real SQLite, processes and peers.

#![allow(
    clippy::disallowed_methods,
    reason = "the tests stand outside the program"
)]

mod approvals;
mod arguments;
mod as_approved;
mod catalog;
mod command_line;
mod completion;
mod definitions;
mod detaching;
mod diff;
mod digests;
mod doctor;
mod edited_files;
mod exec;
mod faults;
mod first_steps;
mod formats;
mod growth;
mod heavy;
mod history;
mod http_requests;
mod interrupts;
mod journal;
mod layers;
mod limits;
mod logs;
mod manual;
mod mcp_client;
mod memory;
mod mixed;
mod models;
mod ops;
mod packs;
mod peers;
mod processes;
mod programs;
mod project;
mod resuming;
mod routes;
mod runs_on;
#[cfg(target_os = "linux")]
mod sandbox;
mod screen;
mod secrets;
mod serve;
mod shorthand;
mod sql;
mod stalled_readers;
mod steps;
mod storage;
mod streams;
mod support;
mod syncing;
mod terminal;
mod testing;
mod trends;
mod triggers;
mod upgrading;
mod usage;
mod variables;
mod warnings;
mod workflows;
mod zones;
