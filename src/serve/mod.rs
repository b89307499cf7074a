//! The servers: MCP, the HTTP API and the page.

mod access;
mod api;
mod bearer;
mod host;
mod http;
pub mod mcp;
mod offer;
mod ops;
mod page;
mod refusal;
mod token;
mod version;
mod view;

pub use access::Access;
use bearer::Bearer;
pub use host::WorkspaceHost;
pub use http::{HttpServer, listen};
pub use offer::OfferedTools;
pub use ops::open_session;
pub use token::{Token, new_scoped_secret};
