"""Confirms a call, adds a note and reads the cards through the official client, and prints what it saw as JSON.

Arguments: an address or a command line. The client's mode is in $MODE.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult


async def main(target: str, *arguments: str) -> None:
    server = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ)) if arguments else target
    questions = []

    async def agree(context: object, params: ElicitRequestParams) -> ElicitResult:
        questions.append(params.message)
        return ElicitResult(action="accept", content={"approve": True})

    async with Client(server, mode=os.environ["MODE"], elicitation_callback=agree) as client:
        sent = await client.call_tool("send", {})
        note = await client.call_tool("add-note", {"content": "Sowed #beans"})
        card = await client.read_resource((await client.list_resources()).resources[0].uri)
    seen = {"sent": sent.model_dump(), "note": note.structured_content, "card": card.model_dump()}
    print(json.dumps({"questions": questions, **seen}))


asyncio.run(main(*sys.argv[1:]))
