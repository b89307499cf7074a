//! Turns events into jobs for the triggers that listen for them. Nothing here runs one.

pub mod glob;
mod handler;
mod inherited;
pub mod notifier;
mod route;
mod throttle;
pub mod watch;

use crate::domain::builtin_events as builtin;
pub use builtin::{
    BUDGET_EXCEEDED, BUILT_IN, RUN_AWAITING_APPROVAL, RUN_COMPLETED, RUN_FAILED, RUN_RECOVERED,
    RUN_SLOW, TRIGGER_MISSED, TRIGGER_OVERDUE,
};
pub use handler::QueuedEvent;
pub use inherited::{inherited_causes, variables_for_causes};
pub use route::{accept, enqueue, listeners, new_event};
pub use throttle::release_held;
