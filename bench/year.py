"""A year of a job that runs each minute and writes one line."""

import json
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from harness import Bench, Result, ratio, serving

RUNS = 525_600
LEDGER_SLOTS = 30 * 24 * 60
TIMES = ("queued_at", "changed_at", "started_at", "completed_at", "scheduled_for")
FILES = {
    "tools.yaml": "timezone: Europe/Berlin\n",
    "tools.d/check-queue.yaml": "command: [echo, the queue is empty and all 4 workers are idle]\n",
    "triggers.d/every-minute.yaml": 'cron: "* * * * *"\ninvokes: check-queue\n',
}
COMMANDS = (
    "history --since 365d",
    "stats --since 365d",
    "status --format prometheus",
    "history check-queue --calendar",
)
ROUTES = ("/metrics", "/api/tools/check-queue/calendar/runs?day=yesterday")


def year(bench: Bench) -> Iterator[Result]:
    root = with_a_year(bench)
    blocks = sum(path.stat().st_blocks for path in (root / ".tools").rglob("*"))
    yield Result("A year of runs and their logs", f"{RUNS:,} runs, on the disk", blocks * 512 / 1e6, 400, " MB")

    noop = bench.tools(bench.workspace("beside-year", {}), "run", "noop")
    base, *times = bench.time(noop, *(bench.tools(root, *line.split()) for line in COMMANDS), runs=10, rounds=5)
    for line, took in zip(COMMANDS, times):
        yield ratio(f"`{line}` over that year", took, base, "a no-op run", 10)
    with serving(bench, root) as (url, token):
        for route in ROUTES:
            took = statistics.median(milliseconds_to_get(url, token, route) for _ in range(21))
            yield ratio(f"`GET {route}` over that year", took, base, "a no-op run", 10)

    start = time.perf_counter()
    removed = json.loads(bench.output(bench.tools(root, "prune", "--older-than", "30d", "--json")))["removed"]
    yield Result("`prune` of all but its last month", f"{removed:,} runs", time.perf_counter() - start, 12, " s")


def with_a_year(bench: Bench) -> Path:
    """One real run, and before it a copy for each minute, with its log and the slots that the ledger keeps."""
    root = bench.workspace("year", FILES)
    bench.output(bench.tools(root, "tick"))
    first = (datetime.now(UTC) - timedelta(minutes=RUNS + 1)).strftime("%Y-%m-%d %H:%M")
    with closing(sqlite3.connect(root / ".tools/graph.db")) as database, database:
        made = {"seq": "NULL", "run_id": "id", "cid": "id", "duration_seconds": "0.002 + abs(random() % 9000) / 1e6"}
        made |= dict.fromkeys(TIMES, f"strftime('%Y-%m-%dT%H:%M:%fZ', '{first}', n || ' minutes')")
        values = ", ".join(made.get(row[1], row[1]) for row in database.execute("PRAGMA table_info(runs)"))
        database.executescript(
            f"""PRAGMA cache_size = -500000;
            BEGIN;
            CREATE TEMP TABLE real AS SELECT * FROM runs JOIN run_logs USING (seq) LIMIT 1;
            DELETE FROM runs;
            DELETE FROM run_logs;
            DELETE FROM run_hours;
            WITH RECURSIVE ids(n, id) AS (SELECT 1, lower(hex(randomblob(8)))
                UNION ALL SELECT n + 1, lower(hex(randomblob(8))) FROM ids WHERE n < {RUNS})
            INSERT INTO runs SELECT {values} FROM ids CROSS JOIN real;
            INSERT INTO run_logs SELECT runs.seq, bytes, content FROM runs CROSS JOIN real;
            INSERT OR IGNORE INTO slots SELECT trigger_name, scheduled_for, scheduled_for, 1, 'ran', 0, run_id, NULL, owner
            FROM runs WHERE seq > {RUNS - LEDGER_SLOTS};
            COMMIT;"""
        )
    # This also sums the hours, as a scheduler would have done along the way.
    assert json.loads(bench.output(bench.tools(root, "stats", "--json")))[0]["completed"] == RUNS
    return root


def milliseconds_to_get(url: str, token: str, route: str) -> float:
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        start = time.perf_counter()
        connection.request("GET", route, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, (route, body)
        return (time.perf_counter() - start) * 1000
