//! Decides when schedules and backfills have jobs: the planner, the ledger of slots, `tick`, the daemon and the
//! crontab.

mod alerts;
pub mod backfill;
mod boot;
pub mod calendar;
pub mod coming;
pub mod concern;
pub mod crontab;
pub mod daemon;
pub mod diagnosis;
pub mod dismiss;
mod environment;
pub mod facts;
pub mod heartbeat;
pub mod launchd;
mod ledger;
pub mod metrics;
pub mod pause;
mod planner;
mod rules;
mod scanner;
pub mod status;
pub mod systemd;
pub mod tick;
pub mod view;
#[cfg(test)]
mod year_test;

pub use environment::shell_only_variables;
pub use rules::{PlannedStart, Rules};
