#!/usr/bin/env bash
# Installs the two browsers, and into tests/page/node_modules what drives them and checks the page's code.
set -euo pipefail
"$(dirname "$0")/../apt-install" chromium firefox-esr

cd "$(dirname "$0")/../../tests/page"
npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel error
