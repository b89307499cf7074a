//! Calling the tools of MCP servers, over stdio or streamable HTTP.

mod connection;
mod endpoint;
mod failure;
mod remote_tool;
mod servers;

pub use connection::Connection;
pub use endpoint::Endpoint;
pub use servers::Servers;
