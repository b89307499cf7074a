#!/usr/bin/env bash
# Installs NTFS for FUSE, with which the tests mount a small disk that ignores case, as a Mac's does.
set -euo pipefail
"$(dirname "$0")/../apt-install" ntfs-3g util-linux
