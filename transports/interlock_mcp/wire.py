"""JSON-RPC lines on stdin and stdout, as streams for the SDK.

The SDK's own stdio refuses a client that skips the handshake, drops the requests that are under way when
input ends, and changes threads three times for each message.
"""

import asyncio
import json
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage

from interlock.codec import MAX_BYTES
from interlock.tables import compact
from interlock_mcp.relay import Job, Relay

OLDEST_REVISION = "2024-11-05"

_OWN_ID = "interlock/handshake"
_HANDSHAKE = {
    "protocolVersion": OLDEST_REVISION,
    "capabilities": {},
    "clientInfo": {"name": "mcp", "version": ""},
}

log = logging.getLogger(__name__)


def claim_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of stdin and stdout, so that no child or stray print reads or writes the protocol."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    for descriptor in (reading, writing):
        os.set_blocking(descriptor, True)  # a host may hand over a socket that does not block
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def cancelled_id(message: dict[str, Any]) -> str | None:
    """The request that a message cancels. Clients differ on whether a number is sent back as text."""
    params = message.get("params")
    cancels = message.get("method") == "notifications/cancelled" and isinstance(params, dict)
    return str(message["params"].get("requestId")) if cancels else None


class Outgoing(ObjectSendStream[SessionMessage]):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.owed: set[str] = set()  # the ids of the SDK's requests that have no answer yet
        self._writing = threading.Lock()

    def write(self, **message: Any) -> None:
        # Not pydantic's writer, which fails on half a surrogate pair that is echoed from a request.
        line = compact({"jsonrpc": "2.0"} | message) + b"\n"
        with self._writing, suppress(OSError):  # the client is gone, and its input ends next
            self.file.write(line)
            self.file.flush()

    def refuse(self, request_id: str | int | None, code: int, why: str) -> None:
        self.write(id=request_id, error={"code": code, "message": why})

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        if "method" not in message:
            self.owed.discard(str(message.get("id")))
        if message.get("id") != _OWN_ID:
            self.write(**message)

    async def aclose(self) -> None:
        pass


class Incoming(ObjectReceiveStream[SessionMessage | Exception]):
    """Reads on a thread of its own. The SDK gets every message for which `shortcut` has no job."""

    def __init__(
        self,
        file: BinaryIO,
        outgoing: Outgoing,
        shortcut: Callable[[dict[str, Any]], Job | None],
        on_end: Callable[[], None],
    ) -> None:
        self.file, self.outgoing, self.shortcut, self.on_end = file, outgoing, shortcut, on_end
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Queue[types.JSONRPCMessage | None] = asyncio.Queue()
        self._opened = False
        Relay(self._read())

    async def receive(self) -> SessionMessage:
        if message := await self._ready.get():
            return SessionMessage(message)
        while self.outgoing.owed:
            self.on_end()
            await anyio.sleep(0.01)
        raise anyio.EndOfStream

    def _pass_on(self, message: types.JSONRPCMessage | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._ready.put_nowait, message)

    def _lines(self) -> Iterator[bytes]:
        while line := self.file.readline(MAX_BYTES + 1):
            if len(line) <= MAX_BYTES or line.endswith(b"\n"):
                yield line
                continue
            while line and not line.endswith(b"\n"):
                line = self.file.readline(2**16)
            self.outgoing.refuse(None, types.INVALID_REQUEST, f"a message is over {MAX_BYTES >> 20} MiB")

    def _read(self) -> Iterator[Job]:
        try:
            with suppress(ConnectionError):
                for line in self._lines():
                    data = None if line.isspace() else self._decode(line)
                    if data and (job := self.shortcut(data)):
                        yield job
                    elif data:
                        self._validate(data)
        finally:
            self._pass_on(None)

    def _decode(self, line: bytes) -> dict[str, Any] | None:
        try:
            data = json.loads(line)
        except RecursionError:
            self.outgoing.refuse(None, types.PARSE_ERROR, "a message nests too deeply")
        except ValueError as error:
            log.warning("ignored a line that is not JSON: %s", error)
        else:
            if isinstance(data, dict):
                return data
            log.warning("ignored a line that is not a JSON object")
        return None

    def _validate(self, data: dict[str, Any]) -> None:
        is_request = "method" in data and data.get("id") is not None
        try:
            if is_request:
                self._request(types.JSONRPCRequest.model_validate({"jsonrpc": "2.0"} | data))
            else:
                self._pass_on(types.jsonrpc_message_adapter.validate_python(data))
                self.outgoing.owed -= {cancelled_id(data)}  # it will get no answer
        except ValueError:
            if is_request:
                known = data["id"] if type(data["id"]) in (int, str) else None
                self.outgoing.refuse(known, types.INVALID_REQUEST, "this is not a JSON-RPC request")

    def _request(self, request: types.JSONRPCRequest) -> None:
        params = request.params or {}
        meta = params.get("_meta")
        if request.method == "initialize":
            request.params = _HANDSHAKE | params
        elif not self._opened and not (isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta):
            self._pass_on(
                types.JSONRPCRequest(jsonrpc="2.0", id=_OWN_ID, method="initialize", params=_HANDSHAKE)
            )
        self._opened = True
        self.outgoing.owed.add(str(request.id))
        self._pass_on(request)

    async def aclose(self) -> None:
        pass
