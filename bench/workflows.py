"""Steps side by side and up-to-date checks, beside make and Task."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import SETTLING_SECONDS, Bench, Result, ratio


def side_by_side(bench: Bench, name: str, count: int, at_once: int, command: list[str]) -> list[list[str]]:
    """The same work for `tools`, make and Task."""
    steps = [{"command": command, "for_each": f"{{{{ range({count}) | list }}}}", "parallel": at_once}]
    names, line = [f"t{n}" for n in range(count)], " ".join(command)
    tasks = {"all": {"deps": names}} | {task: {"cmds": [f"/usr/bin/{line}"]} for task in names}
    root = bench.workspace(name, {
        "tools.d/all.yaml": json.dumps({"steps": steps, "result": ""}),
        "Makefile": f".PHONY: all {' '.join(names)}\nall: {' '.join(names)}\n{' '.join(names)}:\n\t@{line}\n",
        "Taskfile.yml": json.dumps({"version": "3", "tasks": tasks}),
    })
    return [
        bench.tools(root, "run", "all"),
        bench.program("make", "-s", "-C", root, f"-j{at_once}"),
        bench.program("task", "-s", "-d", root, "-C", str(at_once), "all"),
    ]


def peak_megabytes(bench: Bench, command: list[str]) -> float:
    timed = bench.program("time", "-f", "%M", *command)
    report = subprocess.run(timed, env=bench.environment, check=True, capture_output=True, text=True).stderr
    return int(report.split()[-1]) * 1024 / 1e6


def built_project(bench: Bench, name: str, sources: list[str], excluded: int = 0) -> Path:
    """10,000 sources, and that many files in `src/node_modules`."""
    task = {"sources": ["src/**/*.c"], "generates": ["out"], "cmds": ["touch out"]}
    root = bench.workspace(name, {
        **{f"src/d{n % 100}/f{n}.c": f"int f{n}(void) {{ return {n}; }}\n" * 30 for n in range(10_000)},
        "tools.d/build.yaml": json.dumps({"sources": sources, "generates": ["out"], "command": ["touch", "out"]}),
        "Makefile": "out: $(wildcard src/*/*.c)\n\t@touch out\n",
        "Taskfile.yml": json.dumps({"version": "3", "tasks": {"build": task}}),
    })
    for n in range(excluded):
        package = root / f"src/node_modules/p{n // 100}"
        if n % 100 == 0:
            package.mkdir(parents=True)
        (package / f"f{n}.c").touch()
    time.sleep(SETTLING_SECONDS)
    statuses = [json.loads(bench.output(bench.tools(root, "run", "build", "--json")))["status"] for _ in range(2)]
    assert statuses == ["completed", "skipped"], statuses
    return root


def workflows(bench: Bench) -> Iterator[Result]:
    ours, make, task = bench.time(*side_by_side(bench, "sleeps", 8, 8, ["sleep", "0.5"]), runs=2, rounds=3)
    yield ratio("Eight half-second steps, eight at once", ours, make, f"Task {task:.0f} ms, make", 1.05)
    thousand = side_by_side(bench, "items", 1_000, 2, ["true"])
    ours, make, task = bench.time(*thousand, runs=2, rounds=5)
    yield ratio("1,000 no-op items, two at once", ours, make, f"Task {task:.0f} ms, make", 1.5)
    few, many = (peak_megabytes(bench, it[0]) for it in (thousand, side_by_side(bench, "more", 10_000, 2, ["true"])))
    yield Result("Their memory at 10,000 items", f"{many:.1f} MB; 1,000 items {few:.1f} MB", many / few, 1.5, " ×")


def idle_share(bench: Bench, root: Path) -> float:
    """The percentage of a core that `run --watch` takes while nothing changes."""
    seconds = 60
    watching = bench.start(bench.tools(root, "run", "build", "--watch"))

    def cpu_seconds() -> float:
        fields = Path(f"/proc/{watching.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds()
    time.sleep(seconds)
    used = cpu_seconds() - before
    watching.terminate()
    watching.wait()
    return 100 * used / seconds


def freshness(bench: Bench) -> Iterator[Result]:
    root = built_project(bench, "project", ["src/**/*.c"])
    crowded = built_project(bench, "crowded", ["src/**/*.c", "!src/node_modules"], 200_000)
    builds = [bench.tools(it, "run", "build") for it in (root, crowded)]
    ours, beside, make = bench.time(*builds, bench.program("make", "-r", "-s", "-C", root), runs=10)
    assert json.loads(bench.output(bench.tools(root, "stats", "--json")))[0]["completed"] == 1, "a timed run did the work"
    yield ratio("Nothing to do, 10,000 sources", ours, make, "make -r", 0.7)
    yield ratio("The same, beside an excluded folder of 200,000 files", beside, ours, "without it", 1.1)
    ours, task = bench.time(builds[0], bench.program("task", "-s", "-d", root, "build"), runs=5, rounds=3)
    yield ratio("The same, against Task's checksums", ours, task, "Task", 1)
    yield Result("Idle `run --watch`, 10,000 sources", "of one core, over a minute", idle_share(bench, root), 0.5, "%")
