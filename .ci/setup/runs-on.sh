#!/usr/bin/env bash
# Installs what `runs_on` is tested against. The tests start their own servers, on loopback.
set -euo pipefail
"$(dirname "$0")/../apt-install" openssh-client openssh-server tcsh procps podman runc busybox-static \
    munge slurm-client slurmctld slurmd
