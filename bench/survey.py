"""Every command and route that has no row of its own, in a workspace of the usual size and in one ten times as large."""

import json
import shlex
import statistics
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from http.client import HTTPConnection
from http.server import ThreadingHTTPServer
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from commands import copy_first_run, many_tools
from harness import Bench, Result, serving
from services import InstantModel

ROUNDS = 3
AWAITING_APPROVAL = 4
SECRET = "0123456789abcdef0123456789abcdef"

# `$n` is the round. `$wide` is a run with many items, `$silent` one whose items print nothing, and `$loud` one with a long log.
# `$parked` and `$queued` are made afresh for each use.
COMMANDS = """
-C $empty init
exec --name job -- true
list
list --search tool
show wide
graph
run wide --dry-run
new fresh-$n
edit fresh-$n
disable fresh-$n
enable fresh-$n
remove fresh-$n
add fs
templates
reset write-card
schema tool
sync
export
export --runs
test record $silent --name silent-$n
test silent-$n
test --builtin
status
history --all -n 1000
history --status failed
runs show $wide
runs logs $wide
runs logs $loud --grep 99
runs logs $loud --tail 10
runs diff $wide $other_wide
runs diff $loud $other_loud
runs wait $wide
runs cancel $queued
runs retry $wide
stats
triggers list
triggers show daily-0
triggers events
triggers fire daily-0
triggers dismiss daily-0
next
cron status
cron install --dry-run
cron import $root/crontab --dry-run
backfill dated --from $first_day --to 2026-03-25 --force
emit ping
pause
resume
approvals
approve $parked
deny $parked
model
model test
transcript agent
note add Planted
note list
note show $note
note import $root/inbox
note left-out
note privacy
note index
card list
card show
card export
chat import $root/chats.jsonl
chat list
chat show $chat
mcp import other --dry-run
token create token-$n --scope read
token list
token revoke token-$n
doctor
backup $empty
prune --dry-run --older-than 1d
note forget $spare_note -y
card forget $spare_card -y
chat forget $spare_chat -y
completions bash
man
""".strip().splitlines()

ROUTES = """
GET /
GET /api/workspace
GET /api/status
POST /api/pause
POST /api/resume
GET /api/tools
GET /api/tools/templates
GET /api/tools/wide
GET /api/tools/noop/times
GET /api/tools/agent/transcript
GET /api/tools/wide/runs/latest
GET /api/tools/process-day/calendar
GET /api/tools/wide/source
POST /api/tools/noop/run
POST /api/tools {"name": "posted-$n", "command": ["true"]}
PUT /api/tools/posted-$n {"name": "posted-$n", "command": ["false"]}
PATCH /api/tools/posted-$n {"timeout": "5m"}
DELETE /api/tools/posted-$n
GET /api/graph
GET /api/triggers
GET /api/triggers/events
GET /api/triggers/daily-0
POST /api/triggers/daily-0/fire
POST /api/triggers/daily-0/dismiss
POST /api/events/ping
POST /hooks/hook {"n": $n}
POST /ping/$secret/watched
GET /api/runs
GET /api/runs/$wide
GET /api/runs/$wide/logs
GET /api/runs/$loud/logs?grep=99
GET /api/runs/$wide/diff?other=$other_wide
POST /api/runs/$queued/cancel
POST /api/runs/$parked/approve
POST /api/runs/$parked/deny
POST /api/runs/$loud/retry
GET /api/approvals
GET /api/cards
GET /api/cards/unread
POST /api/cards/$card/read
GET /api/notes/days
""".strip().splitlines()


def survey(bench: Bench) -> Iterator[Result]:
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        usual = Subject(bench, 1, model.server_port).time_everything()
        large = Subject(bench, 10, model.server_port).time_everything()
        model.shutdown()
    for case in sorted(large, key=lambda case: -large[case]):
        measured = f"{usual[case]:,.1f} ms; at ten times the size {large[case]:,.1f} ms"
        yield Result(f"`{case.replace('$', '')}`", measured, large[case] / usual[case], 12, " ×")


def files(bench: Bench, size: int, model_port: int) -> dict[str, str]:
    samples = [path.read_text() for path in sorted((Path(__file__).parents[1] / "examples/journal").rglob("*.md"))]
    days = [date(2026, 3, 25) - timedelta(days=back) for back in range(365 * size)]
    other = bench.workspace(f"survey-other-{size}", many_tools(100 * size))
    settings = {
        "notes_dir": "notes",
        "cards_dir": "cards",
        "model": "fake/0",
        "providers": {"fake": {"api": "openai", "base_url": f"http://127.0.0.1:{model_port}/v1"}},
        "mcp_servers": {"other": {"command": bench.tools(other, "mcp", "serve")}},
    }
    messages = (
        {"session_id": str(n // 20), "role": ("user", "assistant")[n % 2], "content": f"Message {n}.", "created_at": f"{days[n // 20]}T10:00:00Z"}
        for n in range(2_000 * size)
    )
    items = {"command": ["echo", "{{ item }}"], "for_each": f"{{{{ range({1_000 * size}) | list }}}}", "parallel": 2}
    # The test of 10,000 items would be over the limit for a file.
    silent_items = {"id": "n", "command": ["true"], "for_each": f"{{{{ range({750 * size}) | list }}}}", "parallel": 2}
    cards = f"""WITH RECURSIVE back(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM back WHERE n + 1 < {365 * size})
        INSERT INTO cards (content, date, card_type) SELECT 'Card ' || n, date('2026-03-25', -n || ' days'), 'reflection' FROM back"""
    return {
        **many_tools(100 * size),
        **{f"triggers.d/daily-{n}.yaml": f'cron: "{n % 60} {n % 24} 1 1 *"\ninvokes: t{n}\n' for n in range(30 * size)},
        **{f"notes/{day.year}/{day}.md": samples[n % len(samples)] for n, day in enumerate(days)},
        **{f"inbox/{day}.md": f"Imported on {day}.\n" for day in days[: 30 * size]},
        "tools.yaml": json.dumps(settings),
        ".env": f"HOOK_KEY={SECRET}\n",
        "chats.jsonl": "\n".join(map(json.dumps, messages)),
        "crontab": "".join(f"{n % 60} 3 * * * /usr/local/bin/job-{n}\n" for n in range(30 * size)),
        "tools.d/wide.yaml": json.dumps({"steps": [items], "result": ""}),
        "tools.d/silent.yaml": json.dumps({"steps": [silent_items], "result": ""}),
        "tools.d/loud.yaml": json.dumps({"command": ["seq", str(20_000 * size)]}),
        "tools.d/risky.yaml": 'command: ["true"]\napproval: confirm\n',
        "tools.d/dated.yaml": 'command: ["true"]\nscope_keys: [date]\n',
        "tools.d/agent.yaml": f"prompt: Go.\nmodel: fake/{5 * size}\ncan_call: [one]\nmax_turns: 99\n",
        "tools.d/one.yaml": "query: SELECT 1\n",
        "tools.d/write-cards.yaml": json.dumps({"query": cards, "risk": "write-local"}),
        "triggers.d/on-ping.yaml": "event: ping\ninvokes: noop\n",
        "triggers.d/hook.yaml": "webhook: HOOK_KEY\ninvokes: noop\n",
        "triggers.d/watched.yaml": "check_in: HOOK_KEY\nexpect_success_every: 1d\n",
    }


class Subject:
    """A workspace with `size` times the usual tools, triggers, runs, notes, chats and cards."""

    def __init__(self, bench: Bench, size: int, model_port: int) -> None:
        self.bench = bench
        name = f"survey-{size}"
        self.root = bench.folder(name, {"bin/crontab": "#!/bin/sh\n"})
        # With this stand-in, `cron` and `doctor` leave the machine's own crontab alone.
        (self.root / "bin/crontab").chmod(0o755)
        self.environment = bench.environment | {"PATH": f"{self.root}/bin:{bench.environment['PATH']}", "EDITOR": "true"}
        self.tools("init")
        bench.workspace(name, files(bench, size, model_port))
        self.tools("run noop")
        copy_first_run(self.root, 10_000 * size)
        for line in ("run write-cards", "run agent", f"chat import {self.root}/chats.jsonl"):
            self.tools(line)
        for _ in range(10 * size):
            self.start("risky")
        self.notes = self.ids("note", "entry_id")
        self.cards = self.ids("card", "card_id")
        self.chats = self.ids("chat", "session_id")
        self.words = {
            "root": str(self.root),
            "secret": SECRET,
            "first_day": str(date(2026, 3, 25) - timedelta(days=30 * size)),
            "note": self.notes.pop(),
            "card": self.cards.pop(),
            "chat": self.chats.pop(),
            **{word: self.start(word.removeprefix("other_")) for word in ("other_wide", "wide", "other_loud", "loud", "silent")},
        }

    def tools(self, line: str, codes: tuple[int, ...] = (0,)) -> str:
        words = shlex.split(line)
        command = [str(self.bench.binary), *words] if words[0] == "-C" else self.bench.tools(self.root, *words)
        done = subprocess.run(command, env=self.environment, input="", capture_output=True, text=True, check=False)
        assert done.returncode in codes, (line, done.returncode, done.stderr[-500:])
        return done.stdout

    def start(self, line: str) -> str:
        """The id of a new run, which may have parked."""
        return str(json.loads(self.tools(f"--json run {line}", codes=(0, AWAITING_APPROVAL)))["run_id"])

    def ids(self, command: str, key: str) -> list[str]:
        return [row[key] for row in json.loads(self.tools(f"{command} list --json"))]

    def filled_in(self, line: str, round_number: int) -> str:
        words = self.words | {"n": str(round_number), "empty": str(self.bench.scratch / f"empty-{time.monotonic_ns()}")}
        if "$empty" in line:
            Path(words["empty"]).mkdir()
        if "$parked" in line:
            words["parked"] = self.start("risky")
        if "$queued" in line:
            words["queued"] = self.start("noop --at 'tomorrow 17:00'")
        for word, ids in (("spare_note", self.notes), ("spare_card", self.cards), ("spare_chat", self.chats)):
            if f"${word}" in line:
                words[word] = ids.pop()
        return Template(line).substitute(words)

    def time_everything(self) -> dict[str, float]:
        """The median milliseconds of each command and route."""
        seconds: dict[str, list[float]] = defaultdict(list)
        for round_number in range(ROUNDS):
            for line in COMMANDS:
                command = self.filled_in(line, round_number)
                start = time.perf_counter()
                self.tools(command, codes=(0, 1) if line == "doctor" else (0,))
                seconds[line].append(time.perf_counter() - start)
        with serving(self.bench, self.root, "--allow-edit") as (url, token):
            for round_number in range(ROUNDS):
                for line in ROUTES:
                    request = self.filled_in(line, round_number)
                    seconds[line.partition(" {")[0]].append(seconds_to_answer(url, token, request))
        return {case: statistics.median(own) * 1000 for case, own in seconds.items()}


def seconds_to_answer(url: str, token: str, request: str) -> float:
    method, route, *body = request.split(maxsplit=2)
    headers = {"Authorization": f"Bearer {SECRET if route.startswith('/hooks/') else token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        start = time.perf_counter()
        connection.request(method, route, "".join(body), headers)
        response = connection.getresponse()
        answer = response.read()
        assert response.status < 300, (request, response.status, answer[:500])
        return time.perf_counter() - start
