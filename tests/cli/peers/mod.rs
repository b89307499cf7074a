//! Tests against real programs, which the scripts in `.ci/setup/` install.

#[cfg(target_os = "linux")]
mod cron;
mod mcp_servers;
#[cfg(target_os = "linux")]
mod root;
#[cfg(target_os = "linux")]
mod sandbox;
mod shells;
