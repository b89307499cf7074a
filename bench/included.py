"""What including a task file adds to the time of its own program."""

import copy
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Result

# The program, its file, the option that names that file, and the file's text.
RUNNERS = [
    ("just", "justfile", "--justfile", "nothing:\n    @true\n"),
    ("task", "Taskfile.yml", "--taskfile", "version: '3'\ntasks: {nothing: {silent: true, cmds: ['true']}}\n"),
]


def included(bench: Bench) -> Iterator[Result]:
    # The runners are found on PATH, as they are in daily use.
    folders = [str(Path(bench.program(program)[0]).parent) for program, *_ in RUNNERS]
    bench = copy.copy(bench)
    bench.environment = bench.environment | {"PATH": ":".join([bench.environment["PATH"], *folders])}
    noop = bench.tools(bench.workspace("includes-nothing", {}), "run", "noop")
    for program, file, option, text in RUNNERS:
        root = bench.workspace(f"includes-{program}", {"tools.yaml": f"include: [{file}]\n", file: text})
        own_program = bench.program(program, option, root / file, "nothing")
        # The result is a small difference between two times, so the commands take turns often.
        ours, own, plain = bench.time(bench.tools(root, "run", "nothing"), own_program, noop, runs=5, rounds=101)
        measured = f"{ours:.1f} ms; {program} {own:.1f} ms, a no-op run {plain:.1f} ms"
        yield Result(f"Added to an included task of {program}", measured, (ours - own) / plain, 1, " ×")
