#!/usr/bin/env bash
# Installs the shells whose completion is tested.
set -euo pipefail
"$(dirname "$0")/../apt-install" zsh fish
