#!/usr/bin/env bash
# Installs Debian's cron for the tests, which start their own copy in a private mount namespace.
set -euo pipefail

[ -x /usr/sbin/cron ] && command -v unshare >/dev/null && exit 0

"$(dirname "$0")/../apt-install" cron util-linux
