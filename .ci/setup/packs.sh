#!/usr/bin/env bash
# Installs the programs that the packs call, and a notification daemon that a test starts on a bus of its own.
set -euo pipefail
"$(dirname "$0")/../apt-install" git openssl python3 poppler-utils pandoc espeak-ng libnotify-bin dbus-daemon dbus-bin dunst xvfb xauth fonts-dejavu-core
