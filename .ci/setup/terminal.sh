#!/usr/bin/env bash
# Installs the programs that are driven under a terminal, and `script`, which the benchmark compares with.
set -euo pipefail
"$(dirname "$0")/../apt-install" less openssh-client python3 bsdutils
