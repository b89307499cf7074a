//! Works through the queue in `graph.db`. Schedules, events, backfills and servers only add jobs to it.

pub mod claim;
pub mod days;
mod fire;
mod notice;
mod perform;
mod retry;
pub mod stale;
#[cfg(test)]
mod tests;
mod worker;

pub use claim::WorkerRole;
pub use fire::{Firing, disabled_tool};
pub use notice::{Handled, Handling, Notice, Observer, ReportedFaults};
pub use perform::why_missed;
pub use worker::{Producer, Shutdown, Worker, drain_own};
