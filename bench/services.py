"""What runs for long or talks to a peer: the scheduler, an agent and the MCP server."""

import itertools
import json
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from commands import many_tools
from harness import Bench, Result, ratio, resident_megabytes

SELECT_ONE = {"tools.d/one.yaml": "query: SELECT 1\n"}
TURNS = 20
MCP_CALLS = 2_000
Json = dict[str, Any]


def scheduler(bench: Bench) -> Iterator[Result]:
    month = (datetime.now(timezone.utc).month + 5) % 12 + 1
    idle = {f"triggers.d/t{n}.yaml": f'cron: "{n % 60} {n % 24} 1 {month} *"\ninvokes: noop\n' for n in range(1_000)}
    root = bench.workspace("triggers", idle)
    tick, noop = bench.time(bench.tools(root, "tick"), bench.tools(bench.workspace("beside-triggers", {}), "run", "noop"))
    yield ratio("Idle `tick`, 1,000 triggers", tick, noop, "a no-op run", 5)

    # The command writes the real time, so the delay covers everything from the slot to its start.
    stamps = root / "stamps"
    due = {"tools.d/stamp.yaml": "script: date +%s.%N >> stamps\n", "triggers.d/due.yaml": 'cron: "* * * * *"\ninvokes: stamp\n'}
    bench.workspace("triggers", due)
    with bench.start(bench.tools(root, "daemon")) as daemon:
        try:
            time.sleep(5)
            idle_memory = resident_megabytes(daemon.pid)
            stamps.write_text("")
            time.sleep(61)
            idle_memory = max(idle_memory, resident_megabytes(daemon.pid))
        finally:
            daemon.terminate()
    yield Result("Idle `daemon`, 1,000 triggers", "resident", idle_memory, 20, " MB")
    yield Result("From a slot to its command's start", "under that daemon", float(stamps.read_text().split()[0]) % 60 * 1000, 100, " ms")


class InstantModel(BaseHTTPRequestHandler):
    """Asks for the tool `one` until the conversation has as many results as the model's name says."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request: Json = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        done = sum(message["role"] == "tool" for message in request["messages"])
        call = {"id": f"call{done}", "type": "function", "function": {"name": "one", "arguments": "{}"}}
        if done < int(request["model"]):
            choice = {"message": {"role": "assistant", "content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}
        else:
            choice = {"message": {"role": "assistant", "content": f"{done} calls"}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def agent_turn(bench: Bench) -> Iterator[Result]:
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        files = {f"tools.d/calls-{n}.yaml": f"prompt: Go.\nmodel: fake/{n}\ncan_call: [one]\nmax_turns: 99\n" for n in (0, TURNS)}
        files["tools.yaml"] = f'model: fake/0\nproviders: {{fake: {{api: openai, base_url: "{url}"}}}}\n'
        root = bench.workspace("agent", files | SELECT_ONE)
        none, many = (bench.tools(root, "run", f"calls-{n}") for n in (0, TURNS))
        assert bench.output(many).strip() == f"{TURNS} calls"
        short, long = bench.time(none, many, runs=15)
        server.shutdown()
    yield Result("An agent's turn with one query call", "the fake model's time included", (long - short) / TURNS, 5, " ms")


class McpClient:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin and server.stdout
        self.requests, self.replies, self.ids = server.stdin, server.stdout, itertools.count()
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.requests.flush()

    def ask(self, method: str, parameters: Json) -> Json:
        self.send({"id": next(self.ids), "method": method, "params": parameters})
        result: Json = next(reply for reply in map(json.loads, self.replies) if "id" in reply)["result"]
        return result

    def milliseconds_to_call(self, name: str) -> float:
        start = time.perf_counter()
        assert not self.ask("tools/call", {"name": name, "arguments": {}}).get("isError")
        return (time.perf_counter() - start) * 1000


def mcp_server(bench: Bench) -> Iterator[Result]:
    root = bench.workspace("mcp", many_tools(999) | SELECT_ONE)
    with bench.start(bench.tools(root, "mcp", "serve")) as server:
        client = McpClient(server)
        assert client.ask("tools/list", {})["tools"]
        mean = statistics.mean(client.milliseconds_to_call("one") for _ in range(MCP_CALLS))
        time.sleep(2)
        memory = resident_megabytes(server.pid)
    assert json.loads(bench.output(bench.tools(root, "show", "one", "--json")))["run_count"] == MCP_CALLS
    yield Result("`SELECT 1` over MCP, recorded", f"mean of {MCP_CALLS:,} calls", mean, 2, " ms")
    yield Result("Idle `mcp serve`, 1,000 tools", "resident, after those calls", memory, 25, " MB")

    with bench.start(bench.tools(root, "serve", "--port", "0")) as server:
        time.sleep(3)
        memory = resident_megabytes(server.pid)
        server.terminate()
    yield Result("Idle `serve`, 1,000 tools", "resident", memory, 25, " MB")
