//! Calling the tools of MCP servers, over stdio or streamable HTTP.

mod connection;
mod endpoint;
mod failure;
mod login;
mod remote_tool;
mod servers;
mod sign_in;

pub use connection::McpConnection;
pub use endpoint::Endpoint;
pub use login::Login;
pub use servers::Servers;
pub use sign_in::SignIn;
