#!/usr/bin/env bash
# Installs Debian's cron for the tests, which start their own copy in a private mount namespace.
set -euo pipefail

[ -x /usr/sbin/cron ] && command -v unshare >/dev/null && exit 0

# A policy that answers 101 keeps the package from starting the system's daemon.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
  trap 'rm -f "$policy"' EXIT
fi
"$(dirname "$0")/../apt-install" cron util-linux
