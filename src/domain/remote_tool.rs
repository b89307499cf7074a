//! A tool that an MCP server offers.

use serde_json::Value;

use super::Risk;

/// A tool as an MCP server lists it. Every text in it is the server's, and unchecked.
#[derive(Debug, Clone)]
pub struct RemoteTool {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    /// `None` when the tool's annotations do not say whether it changes anything.
    pub risk: Option<Risk>,
}
