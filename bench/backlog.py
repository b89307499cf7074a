"""The queue: how fast work gets in, and how the cost of draining it grows."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness import SETTLING_SECONDS, Bench, Result, serving

WEBHOOKS = 1_000
SENDERS = 4


def queue(bench: Bench) -> Iterator[Result]:
    yield webhooks(bench)
    few, many = (seconds_to_drain(bench, count) for count in (1_000, 10_000))
    yield Result("One `tick` drains 10,000 queued events, against 1,000", f"{many:.1f} s; 1,000 events {few:.1f} s", many / few, 12, " ×")


def webhooks(bench: Bench) -> Result:
    root = bench.workspace("webhooks", {"triggers.d/hook.yaml": "event: ping\ninvokes: noop\n"})
    with serving(bench, root) as (url, token):
        start = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(lambda _: send(url, token), range(SENDERS)))
        seconds = time.perf_counter() - start
    measured = f"{WEBHOOKS:,} from {SENDERS} senders, while their handlers run"
    return Result("Webhooks accepted", measured, WEBHOOKS / seconds, None, " a second")


def send(url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        for n in range(WEBHOOKS // SENDERS):
            connection.request("POST", "/api/events/ping", json.dumps({"n": n}).encode(), headers)
            response = connection.getresponse()
            accepted = json.load(response)
            assert response.status == 202 and len(accepted) == 1, (response.status, accepted)


def seconds_to_drain(bench: Bench, count: int) -> float:
    """Each file that arrived while no scheduler ran is one event."""
    name = f"backlog-{count}"
    root = bench.workspace(name, {"triggers.d/arrival.yaml": "watch: inbox/*\ninvokes: noop\n", "inbox/.keep": ""})
    bench.output(bench.tools(root, "tick"))
    bench.folder(name, {f"inbox/{n}": "x" for n in range(count)})
    time.sleep(SETTLING_SECONDS)
    start = time.perf_counter()
    bench.output(bench.tools(root, "tick"))
    seconds = time.perf_counter() - start
    (stats,) = json.loads(bench.output(bench.tools(root, "stats", "--json")))
    assert stats["completed"] == count, stats
    return seconds
