"""What including a task file adds to the time of its own program."""

import json
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Result

# The program, its file, the option that names that file, and the file's text.
RUNNERS = [
    ("just", "justfile", "--justfile", "nothing:\n    @true\n"),
    ("task", "Taskfile.yml", "--taskfile", "version: '3'\ntasks: {nothing: {silent: true, cmds: ['true']}}\n"),
]


def included(bench: Bench) -> Iterator[Result]:
    noop = bench.tools(bench.workspace("includes-nothing", {}), "run", "noop")
    for program, file, option, text in RUNNERS:
        folder = Path(bench.program(program)[0]).parent
        settings = {"include": [file], "env": {"PATH": f"{folder}:{bench.environment['PATH']}"}}
        root = bench.workspace(f"includes-{program}", {"tools.yaml": json.dumps(settings), file: text})
        own_program = bench.program(program, option, root / file, "nothing")
        ours, own, plain = bench.time(bench.tools(root, "run", "nothing"), own_program, noop, runs=20)
        measured = f"{ours:.1f} ms; {program} {own:.1f} ms, a no-op run {plain:.1f} ms"
        yield Result(f"Added to an included task of {program}", measured, (ours - own) / plain, 1, " ×")
