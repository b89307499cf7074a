//! Calling the tools of MCP servers, over stdio or streamable HTTP.

mod connection;
mod endpoint;
mod failure;
mod pool;
mod remote_tool;

pub use connection::Connection;
pub use endpoint::Endpoint;
pub use pool::Pool;
