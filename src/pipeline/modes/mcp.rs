//! `mode: mcp`: calls one tool of an MCP server.

use serde_json::Value;

use crate::domain::McpAction;
use crate::error::Result;
use crate::pipeline::gate::Permit;

pub fn execute(permit: &Permit, action: &McpAction) -> Result<Value> {
    // The server outlives this call, so it carries the root's id: that run is open for as long as it lives.
    let root = permit.run().cid;
    let endpoint = permit
        .workspace()
        .mcp_endpoint(&action.server_name, permit.sandbox(), root)?;
    let output = permit.tree().mcp_servers.call(
        &endpoint,
        &action.remote_tool,
        permit.input(),
        permit.stop(),
    );
    permit.tree().files_may_have_changed();
    output
}
