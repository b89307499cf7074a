description: Calls one tool of an MCP server.
# `tools mcp import SERVER` writes files like this one, with their schemas.
server_name: my-server  # under `mcp_servers` in tools.yaml
remote_tool: its_tool
input_schema:
  type: object
