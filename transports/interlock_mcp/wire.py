"""JSON-RPC lines on stdin and stdout, as streams for the SDK.

The SDK's own stdio refuses a client that skips the handshake, drops the requests that are under way when
input ends, and changes threads three times for each message.
"""

import json
import logging
import os
import select
from collections import deque
from collections.abc import Callable
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage

from interlock.codec import MAX_BYTES

OLDEST_REVISION = "2024-11-05"

_OWN_ID = "interlock/handshake"
_HANDSHAKE = {
    "protocolVersion": OLDEST_REVISION,
    "capabilities": {},
    "clientInfo": {"name": "mcp", "version": ""},
}

log = logging.getLogger(__name__)


def claim_stdio() -> tuple[int, int]:
    """Private copies of stdin and stdout, so that no child or stray print reads or writes the protocol."""
    claimed = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return claimed


class Outgoing(ObjectSendStream[SessionMessage]):
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.owed: set[object] = set()  # the ids of requests that have no answer yet

    def write(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self.owed.discard(message.id)
            if message.id == _OWN_ID:
                return
        # Not pydantic's writer, which fails on half a surrogate pair that is echoed from a request.
        line = json.dumps(message.model_dump(by_alias=True, exclude_unset=True), separators=(",", ":"))
        rest = memoryview(line.encode() + b"\n")
        while rest:
            select.select([], [self.fd], [])  # a host may hand over a socket that does not block
            try:
                rest = rest[os.write(self.fd, rest) :]
            except BlockingIOError:
                continue
            except ConnectionError:  # the client is gone, and its input ends next
                return

    def refuse(self, request_id: str | int | None, code: int, why: str) -> None:
        self.write(
            types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=why))
        )

    async def send(self, item: SessionMessage) -> None:
        self.write(item.message)

    async def aclose(self) -> None:
        pass


class Incoming(ObjectReceiveStream[SessionMessage | Exception]):
    def __init__(self, fd: int, outgoing: Outgoing, on_end: Callable[[], None]) -> None:
        self.fd, self.outgoing, self.on_end = fd, outgoing, on_end
        self._partial = bytearray()
        self._ready: deque[types.JSONRPCMessage] = deque()
        self._opened = self._ended = False

    async def receive(self) -> SessionMessage:
        while not self._ready:
            if self._ended:
                await self._drain()
                raise anyio.EndOfStream
            # A file is always readable, and cannot be waited for.
            if not select.select([self.fd], [], [], 0)[0]:
                await anyio.wait_readable(self.fd)
            self._take(os.read(self.fd, 2**16))
        return SessionMessage(self._ready.popleft())

    async def _drain(self) -> None:
        while self.outgoing.owed:
            self.on_end()
            await anyio.sleep(0.01)

    def _take(self, chunk: bytes) -> None:
        self._ended = not chunk
        *ends, start = (chunk or b"\n").split(b"\n")
        for end in ends:
            line, self._partial = self._partial + end, bytearray()
            if len(line) > MAX_BYTES:
                self.outgoing.refuse(None, types.INVALID_REQUEST, f"a message is over {MAX_BYTES >> 20} MiB")
            elif line.strip():
                self._decode(line)
        if len(self._partial) <= MAX_BYTES:
            self._partial += start

    def _decode(self, line: bytearray) -> None:
        try:
            data = json.loads(line)
        except RecursionError:
            self.outgoing.refuse(None, types.PARSE_ERROR, "a message nests too deeply")
            return
        except ValueError as error:
            log.warning("ignored a line that is not JSON: %s", error)
            return
        if not isinstance(data, dict):
            log.warning("ignored a line that is not a JSON object")
            return
        is_request = "method" in data and data.get("id") is not None
        try:
            if is_request:
                self._request(types.JSONRPCRequest.model_validate({"jsonrpc": "2.0"} | data))
            else:
                self._other(data)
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
            self._ready.append(
                types.JSONRPCRequest(jsonrpc="2.0", id=_OWN_ID, method="initialize", params=_HANDSHAKE)
            )
        self._opened = True
        self.outgoing.owed.add(request.id)
        self._ready.append(request)

    def _other(self, data: dict[str, Any]) -> None:
        message = types.jsonrpc_message_adapter.validate_python(data)
        if isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            cancelled = str((message.params or {}).get("requestId"))  # it will get no answer
            self.outgoing.owed -= {owed for owed in self.outgoing.owed if str(owed) == cancelled}
        self._ready.append(message)

    async def aclose(self) -> None:
        pass
