#!/usr/bin/env bash
# Installs borgmatic, which sends pings, and into target/peers/senders the SDKs that sign webhooks.
set -euo pipefail

command -v borgmatic >/dev/null || "$(dirname "$0")/../apt-install" borgmatic borgbackup

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/senders
if ! "$folder/bin/python" -c 'import standardwebhooks, stripe' 2>/dev/null; then
    python3 -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/../apt-install" python3-venv
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check standardwebhooks==1.4.2 stripe==17.2.0
fi
