#!/usr/bin/env bash
# Installs just, Task and mise, whose files the tests include, into target/peers/runners. npm comes with Node.js.
set -euo pipefail

folder=$(cd "$(dirname "$0")/../.." && pwd)/target/peers/runners
[ -x "$folder/bin/just" ] && [ -x "$folder/bin/task" ] && [ -x "$folder/bin/mise" ] && exit 0

command -v micromamba >/dev/null || { echo "install micromamba, or put just, task and mise in $folder/bin" >&2; exit 1; }
micromamba create -q -y -p "$folder" -c conda-forge just go-task mise
