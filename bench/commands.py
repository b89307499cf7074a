"""Commands that start, work and exit."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from harness import NOOP, Bench, Result, ratio, resident_megabytes

WITH_SCHEMA = NOOP + """input_schema:
  type: object
  properties:
    date: {type: string, format: date, default: yesterday}
    count: {type: integer, minimum: 1, default: 3}
"""
GIGABYTE = 1_000_000_000


def just(bench: Bench, recipes: int) -> list[str]:
    text = "noop:\n    @true\n" + "".join(f"# Tool {n}.\nt{n}:\n    @true\n" for n in range(recipes - 1))
    return bench.program("just", "-f", bench.folder(f"just-{recipes}", {"justfile": text}) / "justfile", "noop")


def many_tools(count: int) -> dict[str, str]:
    return {f"tools.d/t{n}.yaml": f"description: Tool {n}.\n{NOOP}" for n in range(count - 1)}


def runs(bench: Bench) -> Iterator[Result]:
    plain = bench.tools(bench.workspace("plain", {}), "run", "noop")
    checked = bench.tools(bench.workspace("checked", {"tools.d/noop.yaml": WITH_SCHEMA}), "run", "noop")
    confined = bench.workspace("confined", {"tools.d/noop.yaml": NOOP + "trust_level: sandboxed\n"})
    ours, with_schema, sandboxed, rival = bench.time(plain, checked, bench.tools(confined, "run", "noop"), just(bench, 1))
    yield ratio("No-op run, one tool", ours, rival, "just", 1.5)
    yield ratio("The same with an input schema", with_schema, rival, "just", 2)
    yield Result("Added by the sandbox", f"{sandboxed:.1f} ms; without {ours:.1f} ms", sandboxed - ours, 3, " ms")
    yield flood(bench)


def flood(bench: Bench) -> Result:
    # The command waits for its input to close, so that the peak can be read while `tools` still lives.
    root = bench.workspace("flood", {"tools.d/flood.yaml": f"script: head -c {GIGABYTE} /dev/zero; cat\n"})
    with bench.start(bench.tools(root, "run", "flood")) as process:
        assert process.stdout
        received = 0
        while received < GIGABYTE:
            piece = process.stdout.read(min(1 << 20, GIGABYTE - received))
            assert piece, f"the output ended after {received} bytes"
            received += len(piece)
        peak = resident_megabytes(process.pid, "VmHWM")
    return Result("Memory to pass on 1 GB of output", "peak resident", peak, 30, " MB")


def large_catalog(bench: Bench) -> Iterator[Result]:
    one, thousand, all_tools = (bench.workspace(f"tools-{count}", many_tools(count)) for count in (1, 1_000, 10_000))
    complete = [str(bench.binary), "__complete", "-C", str(thousand), "run", ""]
    assert len(bench.output(complete).splitlines()) == 1_000
    small, large, completing = bench.time(bench.tools(one, "run", "noop"), bench.tools(all_tools, "run", "noop"), complete)
    (rival,) = bench.time(just(bench, 10_000), runs=3)
    yield ratio("No-op run, 10,000 tools", large, rival, "just", 0.12)
    yield ratio("The same, against one tool", large, small, "one tool", 1.1)
    yield ratio("Completion, 1,000 tools", completing, small, "a no-op run", 4)

    tasks = "".join(f"  t{n}:\n    desc: Tool {n}.\n    cmds: ['true']\n" for n in range(10_000))
    task = bench.program("task", "-d", bench.folder("task", {"Taskfile.yml": f"version: '3'\ntasks:\n{tasks}"}), "--dry", "t1")
    tenth, whole, rival = bench.time(bench.tools(thousand, "validate"), bench.tools(all_tools, "validate"), task, runs=3)
    yield ratio("`validate`, 10,000 tools", whole, rival, "task --dry", 2)
    yield ratio("The same, against 1,000 tools", whole, tenth, "1,000 tools", 12)


def script(number: int, argument: str) -> list[str]:
    """Each is different, so that none is checked only once for all."""
    return [
        f'for file in "{argument}"/*.log; do',
        f'  if [ -s "$file" ]; then gzip -c "$file" > "archive-{number}/$(basename "$file").gz"; fi',
        "done",
    ]


def scripted_catalog(bench: Bench, count: int = 10_000) -> Iterator[Result]:
    def block(lines: list[str], indent: int) -> str:
        return "|\n" + "".join(f"{' ' * indent}{line}\n" for line in lines)

    files = {
        f"tools.d/t{n}.yaml": f"description: Tool {n}.\nscope_keys: [dir]\nscript: {block(script(n, '$ARG_DIR'), 2)}"
        for n in range(count - 1)
    }
    validate = bench.tools(bench.workspace("scripts", files), "validate", "--strict")
    tasks = "".join(f"  t{n}:\n    desc: Tool {n}.\n    cmds:\n      - {block(script(n, '{{.DIR}}'), 8)}" for n in range(count))
    taskfile = bench.folder("task-scripts", {"Taskfile.yml": f"version: '3'\ntasks:\n{tasks}"})
    ours, rival = bench.time(validate, bench.program("task", "-d", taskfile, "--dry", "t1"), runs=3)
    yield ratio(f"`validate`, {count:,} tools with scripts", ours, rival, "task --dry", 2)


def copy_first_run(root: Path, count: int) -> None:
    """Fills the history with copies of its one run, until it holds `count`."""
    with closing(sqlite3.connect(root / ".tools/graph.db")) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(runs)")]
        copied = ", ".join(column for column in columns if column not in ("seq", "run_id", "cid"))
        database.execute("PRAGMA cache_size = -500000")
        database.execute(
            f"""WITH RECURSIVE ids(n, id) AS (SELECT 2, lower(hex(randomblob(8)))
                    UNION ALL SELECT n + 1, lower(hex(randomblob(8))) FROM ids WHERE n < ?)
                INSERT INTO runs (run_id, cid, {copied}) SELECT id, id, {copied} FROM ids, runs WHERE seq = 1""",
            [count],
        )


def with_runs(bench: Bench, count: int) -> Path:
    root = bench.workspace(f"runs-{count}", {})
    bench.output(bench.tools(root, "run", "noop"))
    copy_first_run(root, count)
    assert json.loads(bench.output(bench.tools(root, "show", "noop", "--json")))["run_count"] == count
    return root


def long_history(bench: Bench) -> Iterator[Result]:
    few, many = with_runs(bench, 100), with_runs(bench, 1_000_000)
    # `run` goes last, since it adds to the history.
    for command in (["history"], ["run", "noop"]):
        short, long = bench.time(bench.tools(few, *command), bench.tools(many, *command))
        yield ratio(f"`{command[0]}` with 1,000,000 runs stored", long, short, "100 runs", 1.5)


def ten_years_of_notes(bench: Bench) -> Iterator[Result]:
    samples = [path.read_text() for path in sorted((Path(__file__).parents[1] / "examples/journal").rglob("*.md"))]
    days = [date(2026, 3, 25) - timedelta(days=back) for back in range(3_653)]
    root = bench.folder("journal", {f"notes/{day.year}/{day}.md": samples[n % len(samples)] for n, day in enumerate(days)})
    bench.output(bench.tools(root, "init"))
    bench.workspace("journal", {"tools.yaml": "notes_dir: notes\n"})
    digest = bench.tools(root, "run", "process-day", "--date", "2026-03-20")
    assert "20 March 2026" in bench.output(digest)
    ours, noop = bench.time(digest, bench.tools(bench.workspace("beside-journal", {}), "run", "noop"), runs=30)
    yield ratio("process-day's digest over ten years of notes", ours, noop, "a no-op run", 10)
