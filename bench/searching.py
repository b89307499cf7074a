"""Searches over ten years of notes and 100,000 messages."""

import itertools
import json
import random
import re
import threading
import zlib
from collections.abc import Iterator
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Bench, Result, ratio

DAYS = 3_653
MESSAGES = 100_000
DIMENSIONS = 384
QUESTION = "What did Priya say about the reservations in the new catalogue?"


class InstantEncoder(BaseHTTPRequestHandler):
    """Gives each text a random vector of its own, so that the time is that of `tools`."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        texts: list[str] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = ([byte - 128 for byte in random.Random(zlib.crc32(text.encode())).randbytes(DIMENSIONS)] for text in texts)
        body = json.dumps({"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def large_journal(bench: Bench) -> Path:
    """The sample notes over and over, and chats of 20 messages whose words follow Zipf's law."""
    samples = [path.read_text() for path in sorted((Path(__file__).parents[1] / "examples/journal").rglob("*.md"))]
    days = [date(2026, 3, 25) - timedelta(days=back) for back in range(DAYS)]
    written = re.findall(r"[a-z]+", " ".join(samples).lower())
    words = sorted(set(written), key=lambda word: (-written.count(word), word)) + [f"w{n}x" for n in range(20_000)]
    chance, weights = random.Random(1), list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    messages = (
        {
            "session_id": str(n // 20),
            "role": ("user", "assistant")[n % 2],
            "content": " ".join(chance.choices(words, cum_weights=weights, k=(15, 65)[n % 2])),
            "created_at": f"{days[n // 20 % len(days)]}T10:{n % 20:02}:00Z",
        }
        for n in range(MESSAGES)
    )
    notes = {f"notes/{day.year}/{day}.md": samples[n % len(samples)] for n, day in enumerate(days)}
    root = bench.folder("search", {**notes, "chats.jsonl": "\n".join(map(json.dumps, messages))})
    bench.output(bench.tools(root, "init"))
    bench.output(bench.tools(root, "chat", "import", str(root / "chats.jsonl")))
    return root


def search(bench: Bench) -> Iterator[Result]:
    root, noop = large_journal(bench), bench.tools(bench.workspace("beside-search", {}), "run", "noop")
    question = bench.tools(root, "run", "search-memory", "--query", QUESTION)
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantEncoder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        meaning = f"embedding_model: own/random\nproviders: {{own: {{base_url: 'http://127.0.0.1:{server.server_port}'}}}}\n"
        for case, settings, limit in (
            ("A search of ten years of notes and 100,000 messages", "", 10),
            ("The same with meaning, from an instant encoder", meaning, 40),
        ):
            bench.workspace("search", {"tools.yaml": f"notes_dir: notes\n{settings}"})
            bench.output(bench.tools(root, "note", "index"))
            assert "reservations" in bench.output(question)
            ours, other = bench.time(question, noop, runs=10)
            yield ratio(case, ours, other, "a no-op run", limit)
        server.shutdown()
