//! The executors, one for each mode. They are private to the pipeline, and each takes a `Permit`.

mod agent;
mod answer;
mod command;
mod dialogue;
mod http;
mod mcp;
mod query;
mod steps;
mod transform;

use serde_json::Value;

pub use command::arguments;
pub use http::address;
pub use steps::run_steps;

use super::calls::Calls;
use super::gate::Permit;
use crate::domain::Action;
use crate::error::Result;

/// The run's output, or `None` when there was nothing to do and the run is skipped.
pub fn execute(permit: &Permit, calls: &mut dyn Calls) -> Result<Option<Value>> {
    match &permit.tool().action {
        Action::Query(action) => query::execute(permit, action).map(Some),
        Action::Command(action) => command::execute(permit, action).map(Some),
        Action::Mcp(action) => mcp::execute(permit, action).map(Some),
        Action::Steps(action) => steps::execute(permit, action, calls).map(Some),
        Action::Transform(action) => transform::execute(permit, action),
        Action::Agent(action) => agent::execute(permit, action, calls).map(Some),
        Action::Http(action) => http::execute(permit, action).map(Some),
    }
}
