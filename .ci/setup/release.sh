#!/usr/bin/env bash
# Installs what checks a release: actionlint for the workflows, cargo-deny for licences and cargo-machete for unused crates.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/apt-install curl jq perl
PATH=$PATH:$PWD/target/linters/bin
for program in actionlint shellcheck cargo-deny cargo-machete; do
    command -v "$program" >/dev/null && continue
    command -v micromamba >/dev/null || { echo "install $program, or micromamba to have it installed" >&2; exit 1; }
    micromamba create -q -y -p "$PWD/target/linters" -c conda-forge actionlint shellcheck cargo-deny cargo-machete
done
