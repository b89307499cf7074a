#!/usr/bin/env bash
# Installs a Rust that has the standard library for macOS, into target/macos-rust, for .ci/check-macos.
set -euo pipefail

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/macos-rust
[ -d "$folder/lib/rustlib/aarch64-apple-darwin" ] && exit 0

command -v micromamba >/dev/null || { echo "install micromamba, to have Rust for macOS installed" >&2; exit 1; }
# The version is fixed, because each new clippy brings new warnings.
micromamba create -q -y -p "$folder" -c conda-forge rust=1.96.0 rust-std-aarch64-apple-darwin=1.96.0
