"""Clients for the tests: the SDK's on a server in this process, and a bare one on a real process."""

import asyncio
import json
import socket
import subprocess
import tempfile
import warnings
from contextlib import asynccontextmanager, closing, suppress

import anyio
from mcp import Client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from interlock.testing import Reply
from interlock.trust import Policy
from interlock_mcp.server import serve
from interlock_mcp.service import Service
from interlock_mcp.stdio import Stdio
from tests.support import BIN

MODES = ["legacy", "auto"]  # with and without a handshake
PATIENCE = 60


def service_on(plane, **policy):
    reopen = plane if callable(plane) else lambda: plane
    return Service(reopen(), reopen, Policy(**policy))


@asynccontextmanager
async def transport(service):
    """A server in this process, reached through its wire."""
    to_client, incoming = anyio.create_memory_object_stream(10_000)
    outgoing, to_server = anyio.create_memory_object_stream(10_000)
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours, limit=2**30)

    async def run():
        with theirs:
            await serve(service, Stdio(theirs.fileno(), theirs.fileno()))

    async def receive():
        async for line in reader:
            with suppress(anyio.BrokenResourceError):
                to_client.send_nowait(
                    SessionMessage(jsonrpc_message_adapter.validate_python(json.loads(line)))
                )

    async def pump():
        async for item in to_server:
            writer.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
        writer.write_eof()

    with closing(writer), to_client, incoming, to_server:
        running = asyncio.gather(run(), receive(), pump())
        try:
            yield incoming, outgoing
        finally:
            outgoing.close()
            await running


def server_on(plane, **policy):
    return transport(service_on(plane, **policy))


def answers(plane, lines, **policy):
    """All that a server in this process says to these lines, in order."""
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as said:
        asked.write(_joined(lines))
        asked.seek(0)
        session = serve(service_on(plane, **policy), Stdio(asked.fileno(), said.fileno()))
        asyncio.run(asyncio.wait_for(session, PATIENCE))
        said.seek(0)
        return [json.loads(line) for line in said]


def _joined(lines):
    return b"\n".join(line if isinstance(line, bytes) else line.encode() for line in lines)


def reply(result):
    text = result.content[0].text
    return Reply(error=text) if result.is_error else Reply(json.loads(text) if text[0] in "[{n" else text)


class Session:
    """The SDK's client, for tests that are not about concurrency."""

    def __init__(self, plane, **policy):
        self.service = service_on(plane, **policy)

    def ask(self, method, *arguments):
        async def connected():
            async with Client(transport(self.service)) as client:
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
        input=_joined(lines),
        cwd=folder,
        capture_output=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr
    return {message["id"]: message for message in map(json.loads, done.stdout.splitlines())}
