#!/usr/bin/env bash
# Installs the Python MCP client and the MCP conformance suite, into target/peers/mcp-clients.
set -euo pipefail

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/mcp-clients
mkdir -p "$folder"

if ! "$folder/python/bin/python" -c 'import mcp' 2>/dev/null; then
    python3 -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/../apt-install" python3-venv
    python3 -m venv "$folder/python"
    "$folder/python/bin/pip" install --quiet --disable-pip-version-check mcp==2.4.1
fi

[ -x "$folder/node_modules/.bin/conformance" ] ||
    npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts --loglevel error @modelcontextprotocol/conformance@0.1.13
