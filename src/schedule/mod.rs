//! Decides when schedules run: the planner, the ledger of slots, `tick`, the daemon and the crontab.

pub mod backfill;
pub mod calendar;
mod claim;
pub mod crontab;
pub mod daemon;
mod environment;
pub mod heartbeat;
mod notice;
mod planner;
mod pool;
pub mod tick;
mod turn;
pub mod unit;
pub mod view;
#[cfg(test)]
mod year_test;

pub use claim::coming_after;
pub use environment::shell_only_variables;
pub use notice::Notice;
pub use planner::Rules;
