//! `tools mcp import`: a server's tools as definition files, and other clients' servers as settings.

mod clients;
mod secrets;
mod servers;
mod stamp;
mod tools;

use serde::Serialize;

pub use servers::import_servers;
pub use tools::import_tools;

use crate::domain::words;

words! {
    pub enum ImportEffect {
        Added = "added",
        Updated = "updated",
        Unchanged = "unchanged",
        /// The server no longer lists it. Its file stays.
        Gone = "gone",
        Skipped = "skipped",
    }
}

/// What became of one tool or server.
#[derive(Debug, Serialize)]
pub struct McpImportEntry {
    pub name: String,
    pub effect: ImportEffect,
    pub file: Option<String>,
    pub note: String,
}
