#!/usr/bin/env bash
# Installs the reference MCP servers that the client's tests call, into target/peers/mcp-servers.
set -euo pipefail

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/mcp-servers
[ -x "$folder/node_modules/.bin/mcp-server-filesystem" ] && [ -x "$folder/node_modules/.bin/mcp-server-everything" ] && exit 0

mkdir -p "$folder"
npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts --loglevel error \
  @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-everything@2026.8.31
