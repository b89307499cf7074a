//! What the graph and the journal share: opening and migrating a SQLite file, and running users' SQL.

mod callbacks;
mod check;
mod database;
mod functions;
mod guarded;
mod interruptible;
mod memory;
mod read_only;
mod rules;
mod script;
mod values;

pub use callbacks::SqlCaller;
pub use check::{SchemaToCheck, check};
pub use database::{
    DatabaseFormat, Durability, Migration, backup, check_integrity, close_at_exit, copy_to_memory,
    open, scrub, stop_syncing, use_full_fsync, waiting_at_most, write,
};
pub use guarded::GuardedConnection;
pub use memory::install_allocator;
pub use rules::Tables;
pub use script::{ExpectedRows, SqlOutcome, SqlScript, run_on_file};
