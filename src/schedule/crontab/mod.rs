//! The crontab: the entry that calls `tick` each minute, and the import of other entries.

mod block;
mod change;
mod definition;
mod dialect;
mod entry;
pub mod import;
mod location;
mod mail;
mod status;
mod table;

pub use change::{Edit, is_own};
pub use dialect::CronDialect;
pub use location::Location;
pub use status::status;
pub use table::RETIRED;
