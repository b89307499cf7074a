//! Tests against real programs, which the scripts in `.ci/setup/` install.

#[cfg(target_os = "linux")]
mod caseless_disk;
#[cfg(target_os = "linux")]
mod cron;
mod mcp_clients;
mod mcp_login;
mod mcp_servers;
#[cfg(target_os = "linux")]
mod model_tls;
mod packs_files;
mod packs_git;
mod packs_services;
mod page;
mod prometheus;
#[cfg(target_os = "linux")]
mod root;
mod runners;
#[cfg(target_os = "linux")]
mod runs_on;
#[cfg(target_os = "linux")]
mod sandbox;
mod senders;
mod shells;
mod terminal;
