//! Takes stored events to the triggers that listen for them.

mod builtin;
mod dispatch;
mod filter;
mod fire;
mod glob;
mod route;
mod watch;

pub use builtin::BUILT_IN;
pub use dispatch::{Dispatcher, Handled, Outcome};
pub use fire::{Firing, disabled_tool};
pub use route::{listeners, new_event};
