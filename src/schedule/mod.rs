//! Decides when schedules and backfills have jobs: the planner, the ledger of slots, `tick`, the daemon and the crontab.

mod alerts;
pub mod backfill;
mod boot;
pub mod calendar;
pub mod crontab;
pub mod daemon;
mod environment;
pub mod health;
pub mod heartbeat;
pub mod launchd;
mod ledger;
mod lookout;
pub mod metrics;
pub mod pause;
mod planner;
pub mod status;
pub mod tick;
pub mod unit;
pub mod view;
#[cfg(test)]
mod year_test;

pub use environment::shell_only_variables;
pub use ledger::coming_after;
pub use planner::Rules;
