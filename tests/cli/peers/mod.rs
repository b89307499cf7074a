//! Tests against real programs, which the scripts in `.ci/setup/` install.

mod mcp_servers;
