#!/usr/bin/env bash
# Takes promtool out of Debian's package. Installing that would also start a server.
set -euo pipefail
command -v promtool >/dev/null && exit 0

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
apt-get -o DPkg::Lock::Timeout=300 update -qq
apt-get download -qq prometheus
dpkg --extract prometheus_*.deb .
install usr/bin/promtool /usr/local/bin/
