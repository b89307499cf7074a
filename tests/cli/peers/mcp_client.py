"""Uses a server through the official client, and prints what it saw as JSON.

Arguments: the client's mode, then an address or a command line.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, target, *arguments):
    server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ)) if arguments else target
    progress = []

    async def on_progress(done, total, message):
        progress.append(message)

    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        # The client itself checks structured content against the output schema.
        found = await client.call_tool("search-memory", {"query": "beans"}, progress_callback=on_progress)
        notes = await client.call_tool("list-notes", {})
        invalid = await client.call_tool("search-memory", {"query": "beans", "limit": 0})
        seen = {
            "protocol": client.protocol_version,
            "tools": [tool.name for tool in tools],
            "found": found.structured_content,
            "notes": notes.content[0].text,
            "invalid": [invalid.is_error, invalid.content[0].text],
            "progress": progress,
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
