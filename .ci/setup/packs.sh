#!/usr/bin/env bash
# Installs the programs that the packs call, and a notification daemon that a test starts on a bus of its own.
set -euo pipefail

packages=(git python3 poppler-utils pandoc espeak-ng libnotify-bin dbus-daemon dbus-bin dunst xvfb xauth fonts-dejavu-core)
dpkg -s "${packages[@]}" >/dev/null 2>&1 && exit 0

apt-get -o DPkg::Lock::Timeout=300 update -qq
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y --no-install-recommends "${packages[@]}"
