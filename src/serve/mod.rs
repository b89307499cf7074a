//! The long-lived front doors: MCP, the HTTP API and the page.

mod host;
pub mod mcp;
mod upkeep;

pub use host::Host;
