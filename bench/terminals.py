"""Runs whose output is a terminal."""

import os
import pty
import statistics
import time
from collections.abc import Iterator

from harness import Bench, Result, ratio

FLOOD = "yes 'a line of a build log, about as long as such lines tend to be, and no longer' | head -c 100000000"


def on_terminal(bench: Bench, command: list[str]) -> float:
    """Milliseconds for a command that leads a new terminal's session, with a reader that keeps up."""
    start = time.perf_counter()
    pid, master = pty.fork()
    if pid == 0:
        os.execve(command[0], command, bench.environment | {"TERM": "xterm"})
    try:
        while os.read(master, 1 << 16):
            pass
    except OSError:
        pass  # Linux reports the end of a terminal's output as EIO.
    _, status = os.waitpid(pid, 0)
    os.close(master)
    assert status == 0, command
    return (time.perf_counter() - start) * 1000


def terminals(bench: Bench) -> Iterator[Result]:
    root = bench.workspace("terminal", {"tools.d/flood.yaml": f"shell: sh\nscript: {FLOOD}\n"})
    flood, script = bench.tools(root, "run", "flood"), bench.program("script", "-qec", FLOOD, root / "typescript")
    pairs = [(on_terminal(bench, flood), on_terminal(bench, script)) for _ in range(7)]
    ours, rival = (statistics.median(own) for own in zip(*pairs))
    yield ratio("100 MB to a terminal, logged", ours, rival, "script", 1)
