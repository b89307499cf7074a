//! What the graph and the journal share: opening and migrating a SQLite file, and running users' SQL.

mod database;

pub use database::{Durability, Format, backup, open, write};
