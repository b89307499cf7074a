"""Finds a failed job through the official client, proposes its fix, and runs it again once that is approved.

It is told nothing of the job, and prints what it saw as JSON.
Arguments: an address or a command line. The client's mode is in $MODE.
"""

import asyncio
import json
import os
import re
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent


def text_of(result: CallToolResult) -> str:
    block = result.content[0]
    assert isinstance(block, TextContent)
    return block.text


async def main(target: str, *arguments: str) -> None:
    server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ)) if arguments else target
    async with Client(server, mode=os.environ["MODE"]) as client:

        async def ask(tool: str, **given: object) -> Any:
            result = await client.call_tool(f"ops__{tool}", given)
            assert not result.is_error, text_of(result)
            return json.loads(text_of(result))

        concern = next(it for it in (await ask("status"))["concerns"] if it["kind"] == "failing")
        run = await ask("run", run_id=concern["run_id"])
        line = (await ask("log", run_id=run["run_id"], grep="(?i)no such file"))["lines"][-1]
        missing = re.findall(r"cat: (\S+):", line)[0]
        source = await ask("source", name=run["tool_name"])
        fix = {"name": run["tool_name"], "text": source["text"].replace(missing, "prices.csv")}
        assert (await ask("validate", **fix))["valid"]

        proposed = await client.call_tool("ops__write", {**fix, "etag": source["etag"]})
        assert proposed.meta is not None and proposed.meta["status"] == "awaiting_approval", text_of(proposed)
        written = await client.call_tool("parked-result", {"run_id": proposed.meta["run_id"], "wait_seconds": 50})
        assert not written.is_error, text_of(written)
        again = await client.call_tool(run["tool_name"], run["scope"])
        print(json.dumps({"line": line, "again": [again.is_error, text_of(again)]}))


asyncio.run(main(*sys.argv[1:]))
