//! The long-lived front doors: MCP, the HTTP API and the page.

mod access;
mod api;
mod host;
mod http;
pub mod mcp;
mod page;
mod refusal;
mod token;
mod upkeep;

pub use access::Access;
pub use host::Host;
pub use http::{Site, listen};
pub use token::Token;
