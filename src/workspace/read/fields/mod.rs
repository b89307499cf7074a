//! Every field that a definition or the settings may have. The readers and the JSON Schemas for editors both work
//! from these lists.

mod modes;
mod settings;
mod shape;
mod shared;
mod step;
mod tool;
mod trigger;

pub use modes::of_mode;
pub use settings::{BUDGET, INCLUDE, MCP_SERVER, PRICE, PROVIDER, SECRET_SOURCE, SETTINGS};
pub use shape::{FieldInfo, FieldShape, names};
pub(super) use shape::{field, one_of};
pub use shared::{RETRY, RUNS_ON};
pub use step::{CALL_FIELDS, STEP};
pub use tool::{LOCK, PRECONDITION, SANDBOX, TOOL};
pub use trigger::{EVENT, SCHEDULE, TRIGGER, WEBHOOK};
