"""Prints `hot-code.ld`: the functions that a short run and the daemon call, as a linker script that keeps them together."""

import argparse
import re
import tempfile
import time
from pathlib import Path

from commands import WITH_SCHEMA
from harness import Bench

HEADING = "/* Written by bench/hot_code.py; see docs/performance.md. A name that matches nothing is harmless. */"
# Enough for the log to be checkpointed at least once.
RUNS = 30
DAEMON_SECONDS = 8


def traced(traces: Path, command: list[str]) -> list[str]:
    traces.mkdir(exist_ok=True)
    options = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={traces}/%p"]
    return Bench.program("valgrind", *options, *command)


def section_patterns(traces: Path, binary: Path) -> set[str]:
    """Hashes become wildcards, since they change with the version, the compiler and the folder."""
    patterns: set[str] = set()
    for trace in traces.iterdir():
        is_ours = False
        for line in trace.read_text().splitlines():
            if line.startswith("ob="):
                # Valgrind names no file for code that is in `.text.hot` already.
                is_ours = line in (f"ob={binary}", "ob=???")
            elif is_ours and (name := re.match(r"fn=([A-Za-z_][\w$.]*)", line)):
                patterns.add(".text*." + re.sub(r"17h[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{8,11}_", "*", name[1]))
    return patterns


def trace_runs(bench: Bench, traces: Path) -> None:
    root = bench.workspace("runs", {"tools.d/checked.yaml": WITH_SCHEMA})
    for tool in ["noop", "checked"] * (RUNS // 2):
        bench.output(traced(traces, bench.tools(root, "run", tool)))


def trace_daemon(bench: Bench, traces: Path) -> None:
    root = bench.workspace("daemon", {"triggers.d/due.yaml": 'cron: "* * * * *"\ninvokes: noop\n'})
    # Start just before a slot, so that the trace includes a run.
    time.sleep(max(0, 57 - time.time() % 60))
    with bench.start(traced(traces, bench.tools(root, "daemon"))) as daemon:
        time.sleep(DAEMON_SECONDS)
        daemon.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build with its symbols")
    binary: Path = parser.parse_args().binary.resolve()
    placed: set[str] = set()
    print(f"{HEADING}\nSECTIONS {{ .text.hot : {{")
    with tempfile.TemporaryDirectory() as scratch:
        for trace in (trace_runs, trace_daemon):
            traces = Path(scratch, trace.__name__)
            trace(Bench(binary, Path(scratch)), traces)
            patterns = section_patterns(traces, binary) - placed
            assert patterns, "no function was traced: is the binary stripped?"
            print("*(", *sorted(patterns), ")", sep="\n")
            placed |= patterns
    print("} } INSERT BEFORE .text;")


if __name__ == "__main__":
    main()
