#!/usr/bin/env bash
# Installs the reference MCP servers and the Python SDK that the client's tests call, into target/peers/mcp-servers.
set -euo pipefail

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/mcp-servers
mkdir -p "$folder"

if [ ! -x "$folder/node_modules/.bin/mcp-server-everything" ]; then
  npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts --loglevel error \
    @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-everything@2026.8.31
fi
if [ ! -x "$folder/python/bin/mypy" ]; then
  python3 -m venv "$folder/python"
  "$folder/python/bin/pip" install --quiet --disable-pip-version-check mcp==2.4.1 mypy==2.5.0 ruff==0.17.8
fi
