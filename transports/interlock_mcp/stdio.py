"""The SDK's read and write streams, as JSON-RPC messages on lines.

The SDK's own stdio transport puts no limit on a line, refuses a client that skips the handshake, and drops
the requests that are under way when input ends.
"""

import asyncio
import json
import logging
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
import mcp_types as types
from anyio.abc import ObjectStream
from mcp.shared.message import SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from interlock.codec import MAX_BYTES
from interlock.tables import compact

MAX_UNANSWERED_BYTES = 16 * 2**20
MIN_REQUEST_BYTES = 2**14  # a smaller request counts as this much, so at most 1,024 are unanswered

_HANDSHAKE_ID = "interlock/handshake"
_HANDSHAKE = {
    "protocolVersion": "2024-11-05",
    "capabilities": {},
    "clientInfo": {"name": "mcp", "version": ""},
}

log = logging.getLogger(__name__)


class _Refused(Exception):
    """A message that is answered with an error, and never reaches the SDK."""

    def __init__(self, why: str, code: int = types.INVALID_REQUEST, request_id: object = None) -> None:
        self.reply = {
            "id": request_id if type(request_id) in (int, str) else None,
            "error": {"code": code, "message": why},
        }


def _parse(line: bytes) -> types.JSONRPCMessage | None:
    """None for a line that nobody can be waiting for an answer to."""
    if len(line) > MAX_BYTES and not line.endswith(b"\n"):
        raise _Refused(f"a message is over {MAX_BYTES >> 20} MiB")
    not_finite = []  # once stored, these would make other clients' results invalid JSON

    def number(word: str) -> float:
        if not math.isfinite(value := float(word)):
            not_finite.append(word)
        return value

    try:
        data = json.loads(line, parse_constant=number, parse_float=number)
    except (RecursionError, MemoryError):
        raise _Refused("a message nests too deeply or holds too much", types.PARSE_ERROR) from None
    except ValueError as error:
        if not line.isspace():
            log.warning("ignored a line that is not JSON: %s", error)
        return None
    if isinstance(data, list) and data:
        raise _Refused("send each message of a batch on its own line")
    if not isinstance(data, dict):
        log.warning("ignored a line that is not a JSON object")
        return None
    if "method" not in data or data.get("id") is None:
        with suppress(ValueError):
            return None if not_finite else types.jsonrpc_message_adapter.validate_python(data)
        return None
    if not_finite:
        raise _Refused(f"{not_finite[0][:30]} is not a finite number", request_id=data["id"])
    try:
        return types.JSONRPCRequest.model_validate({"jsonrpc": "2.0"} | data)
    except ValueError:
        raise _Refused("this is not a JSON-RPC request", request_id=data["id"]) from None


def _needs_handshake(request: types.JSONRPCRequest) -> bool:
    """Not if it names its protocol revision, as every request does in the revisions with no handshake."""
    meta = (request.params or {}).get("_meta")
    return not (isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta)


class Stdio(ObjectStream[SessionMessage]):
    def __init__(self, reading: BinaryIO, writing: BinaryIO) -> None:
        self._reading, self._writing = reading, writing
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._line_wanted = threading.Semaphore(0)
        # Writes must not block the loop, as a client may send many requests before it reads.
        self._writer = ThreadPoolExecutor(1)
        # Sizes by id. An id is text, as a client may cancel 1 as "1", and a script may use one id throughout.
        self._unanswered: dict[str, list[int]] = {}
        self._unanswered_bytes = 0
        self._answered = asyncio.Event()
        self._started = False
        self._first_request: types.JSONRPCRequest | None = None  # waits while we send the handshake for it
        self.ended = False  # the client will send no more
        self.close_subscriptions: Callable[[], None] = lambda: None

    async def receive(self) -> SessionMessage:
        if request := self._first_request:
            self._first_request = None
            return SessionMessage(request)
        while not self.ended:
            # A client that floods the server then fills only its own pipe.
            while self._unanswered_bytes >= MAX_UNANSWERED_BYTES:
                self._answered.clear()
                await self._answered.wait()
            self._line_wanted.release()
            line = await self._lines.get()
            self.ended = not line
            try:
                if line and (message := _parse(line)):
                    return SessionMessage(self._accept(message, len(line)))
            except _Refused as refused:
                await self._write(refused.reply)
        while self._unanswered:  # the SDK cancels what is still running when its input ends
            self.close_subscriptions()
            await anyio.sleep(0.01)
        raise anyio.EndOfStream

    def start_reading(self) -> None:
        """In a daemon thread, so that Ctrl-C need not wait for another line."""
        threading.Thread(target=self._read_lines, args=[asyncio.get_running_loop()], daemon=True).start()

    def _read_lines(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            while self._line_wanted.acquire():
                loop.call_soon_threadsafe(self._lines.put_nowait, line := self._read_line())
                if not line:
                    return

    def _read_line(self) -> bytes:
        """A line, or the start of one that is too long. Empty when input ends."""
        with suppress(OSError):
            line = rest = self._reading.readline(MAX_BYTES + 1)
            while len(line) > MAX_BYTES and rest and not rest.endswith(b"\n"):
                rest = self._reading.readline(2**16)
            return line
        return b""

    def _accept(self, message: types.JSONRPCMessage, size: int) -> types.JSONRPCMessage:
        """Count a request as unanswered, and give the SDK a handshake first if the client sent none."""
        match message:
            case types.JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": request_id}
            ):
                self._remove(request_id)
            case types.JSONRPCRequest():
                self._add(message.id, max(size, MIN_REQUEST_BYTES))
                first, self._started = not self._started, True
                if message.method == "initialize":
                    message.params = _HANDSHAKE | (message.params or {})
                elif first and _needs_handshake(message):
                    self._first_request = message
                    return types.JSONRPCRequest(
                        jsonrpc="2.0", id=_HANDSHAKE_ID, method="initialize", params=_HANDSHAKE
                    )
        return message

    def _add(self, request_id: object, size: int) -> None:
        self._unanswered.setdefault(str(request_id), []).append(size)
        self._unanswered_bytes += size

    def _remove(self, request_id: object) -> bool:
        """Stop counting a request. False if it was not being counted."""
        if not (sizes := self._unanswered.get(str(request_id))):
            return False
        self._unanswered_bytes -= sizes.pop(0)
        if not sizes:
            del self._unanswered[str(request_id)]
        self._answered.set()
        return True

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        if message.get("id") == _HANDSHAKE_ID:
            return
        await self._write(message)
        if "method" not in message:
            self._remove(message.get("id"))
        elif message["method"] == "notifications/subscriptions/acknowledged":
            # A subscription stays unanswered while it is open, and must not use up the room for calls.
            listen_id = message["params"]["_meta"][SUBSCRIPTION_ID_META_KEY]
            if self._remove(listen_id):
                self._add(listen_id, 0)

    async def _write(self, message: dict[str, Any]) -> None:
        # Not pydantic's writer, which fails on half a surrogate pair that is echoed from a request.
        line = compact({"jsonrpc": "2.0"} | message)
        await asyncio.get_running_loop().run_in_executor(self._writer, self._write_line, line)

    def _write_line(self, line: bytes) -> None:
        with suppress(OSError):  # the client is gone, and its input ends next
            self._writing.writelines((line, b"\n"))
            self._writing.flush()

    async def send_eof(self) -> None:
        pass

    async def aclose(self) -> None:
        pass


def private_stdio() -> Stdio:
    """Private copies of stdin and stdout, so that no child or stray print reads or writes the protocol."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    for descriptor in (reading, writing):
        os.set_blocking(descriptor, True)  # a host may hand over a socket that does not block
    return Stdio(os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=2**16))
