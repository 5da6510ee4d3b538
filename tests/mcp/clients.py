"""Clients for the tests: the SDK's on a server in this process, and a bare one on a real process."""

import asyncio
import json
import subprocess
import warnings
from contextlib import asynccontextmanager

from mcp import Client

from interlock.testing import Reply
from interlock_mcp.server import Handlers
from interlock_mcp.service import Service
from interlock_mcp.tools import Policy
from tests.support import BIN

MODES = ["legacy", "auto"]  # with and without a handshake
PATIENCE = 60


def server_on(plane, **policy):
    return Handlers(Service(lambda: plane, Policy(**policy))).server()


def reply(result):
    text = result.content[0].text
    return Reply(error=text) if result.is_error else Reply(json.loads(text) if text[0] in "[{n" else text)


class Session:
    """The SDK's client, for tests that are not about concurrency."""

    def __init__(self, plane, **policy):
        self.service = Service(plane if callable(plane) else lambda: plane, Policy(**policy))

    def ask(self, method, *arguments):
        async def connected():
            async with Client(Handlers(self.service).server()) as client:
                try:
                    return await getattr(client, method)(*arguments)
                except Exception as error:
                    return error

        return asyncio.run(connected())

    def call(self, tool, /, **arguments):
        result = self.ask("call_tool", tool, arguments)
        self.news = "".join(block.text for block in result.content[1:])
        return reply(result)

    def tools(self):
        return {tool.name: tool for tool in self.ask("list_tools").tools}


@asynccontextmanager
async def subscriber(target, mode, uris):
    """A client, and a function that waits for the next URI that it is told of."""
    heard = asyncio.Queue()

    async def on_message(message):
        if getattr(message, "method", "") == "notifications/resources/updated":
            heard.put_nowait(message.params.uri)

    async def from_queue():
        return await asyncio.wait_for(heard.get(), PATIENCE)

    async with Client(target, mode=mode, message_handler=on_message) as client:
        if mode == "legacy":
            with warnings.catch_warnings(action="ignore"):
                for uri in uris:
                    await client.subscribe_resource(uri)
                yield client, from_queue
        else:
            async with client.listen(resource_subscriptions=uris) as events:

                async def from_stream():
                    return (await asyncio.wait_for(anext(events), PATIENCE)).uri

                yield client, from_stream


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def tool_request(number, tool, /, **arguments):
    return request(number, "tools/call", name=tool, arguments=arguments)


def piped(folder, lines, *flags):
    """Write everything, close the input, and collect the replies by id."""
    done = subprocess.run(
        [BIN / "interlock-mcp", *map(str, flags)],
        input=b"\n".join(line if isinstance(line, bytes) else line.encode() for line in lines),
        cwd=folder,
        capture_output=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr
    return {message["id"]: message for message in map(json.loads, done.stdout.splitlines())}
