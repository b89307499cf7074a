//! The commands that `tools --help` lists under "Schedules and events".

pub mod backfill;
pub mod cron;
pub mod daemon;
pub mod emit;
pub mod next;
pub mod pause;
pub mod tick;
pub mod triggers;
