#!/usr/bin/env bash
# Installs what building needs beside Rust itself: a C compiler for SQLite, rustfmt and clippy.
set -euo pipefail
"$(dirname "$0")/../apt-install" build-essential
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
