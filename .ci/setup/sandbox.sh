#!/usr/bin/env bash
# Installs the ordinary programs that the tests run inside the sandbox, in system folders, where it can read them.
set -euo pipefail
"$(dirname "$0")/../apt-install" ca-certificates git mount openssl python3 tar util-linux
