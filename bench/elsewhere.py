"""`runs_on` against an ssh server and a Slurm cluster on loopback. It needs root, .ci/setup/runs-on.sh and Ansible."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, Result, ratio

STEPS = 100
ITEMS = 200


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def serve(bench: Bench, stack: ExitStack, command: list[str], is_ready: Callable[[], bool]) -> None:
    server = subprocess.Popen(command, env=bench.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.callback(server.wait)
    stack.callback(server.terminate)
    while not is_ready():
        assert server.poll() is None, f"{command[0]} has ended"
        time.sleep(0.1)


def says(bench: Bench, command: list[str], text: str) -> bool:
    return subprocess.run(command, env=bench.environment, check=False, capture_output=True, text=True).stdout == text


def over_ssh(bench: Bench, stack: ExitStack) -> Iterator[Result]:
    top, port = bench.folder("ssh", {"known": ""}), free_port()
    Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        bench.output(bench.program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", top / key))
    tasks = [{"command": "true"} for _ in range(STEPS)]
    for name, text in {
        # The login's home is an empty folder, so it has no start-up files.
        "sshd": f"ListenAddress 127.0.0.1:{port}\nHostKey {top}/host\nAuthorizedKeysFile {top}/user.pub\n"
                f"PidFile none\nStrictModes no\nUsePAM no\nPermitRootLogin yes\nSetEnv HOME={top}\n",
        "config": f"HostName 127.0.0.1\nPort {port}\nIdentityFile {top}/user\nUserKnownHostsFile {top}/known\n",
        "known": f"[127.0.0.1]:{port} {(top / 'host.pub').read_text()}",
        "play.yml": json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks, "vars": {
            "ansible_pipelining": True, "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_common_args": f"-F {top}/config", "ansible_remote_tmp": f"{top}/ansible",
        }}]),
    }.items():
        (top / name).write_text(text)
    ssh = bench.program("ssh", "-F", top / "config", "db1")
    serve(bench, stack, ["/usr/sbin/sshd", "-D", "-f", f"{top}/sshd"], lambda: says(bench, [*ssh, "echo"], "\n"))
    runs_on = {"ssh": "db1", "options": ["-F", f"{top}/config"]}
    steps = [{"id": f"s{n}", "command": ["true"]} for n in range(STEPS)]
    root = bench.workspace("over-ssh", {"tools.d/all.yaml": json.dumps({"runs_on": runs_on, "steps": steps})})
    ours, loop, ansible = bench.time(
        bench.tools(root, "run", "all"),
        bench.program("sh", "-ec", f"for n in $(seq {STEPS}); do {' '.join(ssh)} true; done"),
        bench.program("env", "LC_ALL=C.UTF-8", *bench.program("ansible-playbook", "-i", "db1,", top / "play.yml")),
        runs=1, rounds=1,
    )
    yield ratio(f"{STEPS} no-op steps over ssh", ours, loop, "a loop of ssh", 0.25)
    yield ratio("The same, against Ansible with pipelining", ours, ansible, "Ansible", 0.25)


def through_slurm(bench: Bench, stack: ExitStack) -> Iterator[Result]:
    top = bench.folder("slurm", {"key": os.urandom(64).hex(), "state/keep": "", "spool/keep": ""})
    (top / "key").chmod(0o600)
    (top / "slurm.conf").write_text(
        f"ClusterName=bench\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={free_port()}\nSlurmdPort={free_port()}\n"
        f"SlurmUser=root\nAuthInfo=socket={top}/munge\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n"
        f"StateSaveLocation={top}/state\nSlurmdSpoolDir={top}/spool\nSlurmctldPidFile={top}/ctld.pid\n"
        f"SlurmdPidFile={top}/d.pid\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nMailProg=/bin/true\n"
        "SlurmdParameters=config_overrides\nNodeName=localhost NodeAddr=127.0.0.1 CPUs=8\n"
        "PartitionName=main Nodes=ALL State=UP\n"
    )
    bench.environment["SLURM_CONF"] = f"{top}/slurm.conf"
    munge = [f"--socket={top}/munge", f"--key-file={top}/key", f"--pid-file={top}/m.pid", f"--seed-file={top}/seed"]
    serve(bench, stack, ["/usr/sbin/munged", "--foreground", "--force", *munge], (top / "munge").exists)
    serve(bench, stack, ["/usr/sbin/slurmctld", "-D"], (top / "ctld.pid").exists)
    nodes = bench.program("sinfo", "--noheader", "--format=%t")
    serve(bench, stack, ["/usr/sbin/slurmd", "-D", "-N", "localhost"], lambda: says(bench, nodes, "idle\n"))

    def items(name: str, at_once: int) -> list[str]:
        each = f"{{{{ range({ITEMS}) | list }}}}"
        step = {"for_each": each, "parallel": at_once, "runs_on": {"slurm": "main"}, "command": ["true"]}
        return bench.tools(bench.workspace(name, {"tools.d/all.yaml": json.dumps({"steps": [step]})}), "run", "all")

    loop = bench.program("sh", "-ec", f"for n in $(seq {ITEMS}); do srun -p main true; done")
    in_turn, together, bare = bench.time(items("in-turn", 1), items("together", ITEMS), loop, runs=1, rounds=1)
    for case, ours in ((f"{ITEMS} no-op items through Slurm, one at a time", in_turn), ("The same, all at once", together)):
        yield Result(case, f"{ours / 1000:.1f} s; a loop of srun {bare / 1000:.1f} s", ours / bare, None, " ×")


def elsewhere(bench: Bench) -> Iterator[Result]:
    if os.geteuid() != 0 or not all(map(shutil.which, ["srun", "ssh", "ansible-playbook"])):
        print(f"left out: {__doc__}", file=sys.stderr)
        return
    for measure in (over_ssh, through_slurm):
        with ExitStack() as stack:
            yield from measure(bench, stack)
