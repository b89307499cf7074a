#!/usr/bin/env bash
# Installs Chromium, and into target/peers/page what drives it and checks the page's types.
set -euo pipefail
command -v chromium >/dev/null || "$(dirname "$0")/../apt-install" chromium

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/page
[ -d "$folder/node_modules/playwright-core" ] && [ -x "$folder/node_modules/.bin/tsc" ] && exit 0

mkdir -p "$folder"
npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts --loglevel error playwright-core@1.64.1 typescript@5.9.3
