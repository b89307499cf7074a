#!/usr/bin/env bash
# Installs the ordinary programs that the tests run inside the sandbox, in system folders, where it can read them.
set -euo pipefail

packages=(ca-certificates git mount openssl python3 tar util-linux)
dpkg -s "${packages[@]}" >/dev/null 2>&1 && exit 0

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
