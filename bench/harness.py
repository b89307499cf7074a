"""Scratch workspaces, timing through hyperfine, and the table's rows."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

NOOP = 'command: ["true"]\n'
ROUNDS = 21
# `tools` trusts a file's times only once they are this old, as they are in daily use.
SETTLING_SECONDS = 3.1


@dataclass(frozen=True)
class Result:
    case: str
    measured: str
    value: float
    limit: float | None
    unit: str

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    def row(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        target = "|" if self.limit is None else f"{self.limit:g}{self.unit} | {'yes' if self.is_met else '**no**'}"
        return f"| {self.case} | {self.measured} | {value}{self.unit} | {target} |"


def ratio(case: str, ours: float, other: float, other_name: str, limit: float) -> Result:
    return Result(case, f"{ours:.1f} ms; {other_name} {other:.1f} ms", ours / other, limit, " ×")


def resident_megabytes(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith(field)) * 1024 / 1e6


def drop_from_page_cache(program: Path) -> None:
    """How soon a program starts depends on how its file was written, until the kernel has read it afresh."""
    with program.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Bench:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary = binary
        self.scratch = scratch
        self.environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(scratch)}
        for program in filter(None, map(shutil.which, (binary, "just", "task", "make"))):
            drop_from_page_cache(Path(program))

    def folder(self, name: str, files: dict[str, str]) -> Path:
        root = self.scratch / name
        for file, text in files.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_text(text)
        return root

    def workspace(self, name: str, files: dict[str, str]) -> Path:
        """A synced workspace that also has the tool `noop`."""
        root = self.folder(name, {"tools.d/noop.yaml": NOOP, **files})
        time.sleep(SETTLING_SECONDS)
        self.output(self.tools(root, "sync"))
        return root

    def tools(self, root: Path, *arguments: str) -> list[str]:
        return [str(self.binary), "-C", str(root), *arguments]

    @staticmethod
    def program(name: str, *arguments: str | Path) -> list[str]:
        return [shutil.which(name) or name, *map(str, arguments)]

    def output(self, command: list[str]) -> str:
        return subprocess.run(command, env=self.environment, check=True, capture_output=True, text=True).stdout

    def start(self, command: list[str]) -> subprocess.Popen[bytes]:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen(command, env=self.environment, stdin=pipe, stdout=pipe, stderr=nowhere)

    def time(self, *commands: list[str], runs: int = 50, rounds: int = ROUNDS) -> list[float]:
        """Milliseconds for each command: the median over rounds of each round's mean.

        A mean counts the runs that pay for a checkpoint, and taking turns in rounds evens out a busy machine.
        """
        os.sync()
        report = self.scratch / "hyperfine.json"
        options = ["-N", f"--warmup={max(1, runs // 20)}", f"--runs={runs}", f"--export-json={report}"]
        means: list[list[float]] = []
        for _ in range(rounds):
            self.output(self.program("hyperfine", *options, *map(shlex.join, commands)))
            means.append([result["mean"] * 1000 for result in json.loads(report.read_text())["results"]])
        return [statistics.median(own) for own in zip(*means)]


@contextmanager
def serving(bench: Bench, root: Path, *options: str) -> Iterator[tuple[str, str]]:
    """Runs `tools serve` on a free port, and gives its address and token."""
    with bench.start(bench.tools(root, "--json", "serve", "--port", "0", *options)) as server:
        try:
            assert server.stdout
            announced = json.loads(b"".join(takewhile(lambda line: line != b"}\n", server.stdout)) + b"}")
            yield announced["url"], announced["token"]
        finally:
            server.terminate()
