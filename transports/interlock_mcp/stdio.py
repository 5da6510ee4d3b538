"""The SDK's read and write streams, as JSON-RPC messages on lines.

The SDK's own stdio transport puts no limit on a line, refuses a client that skips the handshake, and drops
the requests that are under way when input ends.
"""

import asyncio
import os
import select
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import anyio
import mcp_types as types
from anyio.abc import ObjectStream
from mcp.shared.message import SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from interlock.codec import MAX_BYTES
from interlock.tables import compact
from interlock_mcp.messages import Reply, parse

MAX_UNANSWERED_BYTES = 16 * 2**20
MIN_REQUEST_BYTES = 2**14  # a smaller request counts as this much, so at most 1,024 are unanswered
BATCH_REVISION = "2025-03-26"  # the only one that has batches

_HANDSHAKE_ID = "interlock/handshake"
_HANDSHAKE = {
    "protocolVersion": "2024-11-05",
    "capabilities": {},
    "clientInfo": {"name": "mcp", "version": ""},
}


class _Batch(NamedTuple):
    ids: list[str]  # all count as unanswered until the replies are written
    running: list[str]
    replies: list[Reply]


def _needs_handshake(request: types.JSONRPCRequest) -> bool:
    """Not if it names its protocol revision, as every request does in the revisions with no handshake."""
    meta = (request.params or {}).get("_meta")
    return not (isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta)


class Stdio(ObjectStream[SessionMessage]):
    """Reads and writes two descriptors on the event loop, as a hand-over to a thread costs more than either.

    asyncio's pipe transports refuse files, and unset blocking for all who share the pipe, as stderr may.
    """

    def __init__(self, reading: int, writing: int) -> None:
        self._reading, self._writing = reading, writing
        self._unread, self._unsent = bytearray(), bytearray()
        self._watching = False  # whether the loop calls `_on_readable`
        self._all_sent = asyncio.Event()
        self._all_sent.set()
        # Sizes by id. An id is text, as a client may cancel 1 as "1", and a script may use one id throughout.
        self._unanswered: dict[str, list[int]] = {}
        self._unanswered_bytes = 0
        self._answered = asyncio.Event()
        self._started = False
        self._accepted: deque[types.JSONRPCMessage] = deque()  # for the SDK to receive
        self._takes_batches = False
        self._batches: list[_Batch] = []
        self.ended = False  # the client will send no more
        self.close_subscriptions: Callable[[], None] = lambda: None

    async def receive(self) -> SessionMessage:
        while not (self._accepted or self.ended):
            # A client that floods the server then fills only its own pipe.
            while self._unanswered_bytes >= MAX_UNANSWERED_BYTES:
                self._answered.clear()
                await self._answered.wait()
            line = await self._read_line()
            self.ended = not line
            unsent = len(self._unsent)
            self._take(line)
            if len(self._unsent) > unsent:  # nor may refusals pile up
                await self._all_sent.wait()
        if self._accepted:
            return SessionMessage(self._accepted.popleft())
        while self._unanswered or self._unsent:  # the SDK cancels what is still running when its input ends
            self.close_subscriptions()
            await anyio.sleep(0.01)
        raise anyio.EndOfStream

    async def _read_line(self) -> bytes:
        """A line, or the start of one that is too long. Empty when input ends."""
        searched = 0
        while (end := self._unread.find(b"\n", searched) + 1) == 0:
            del self._unread[MAX_BYTES + 1 :]
            searched = len(self._unread)
            if not (chunk := await self._read_chunk()):
                end = searched
                break
            self._unread += chunk
        line = bytes(self._unread[: min(end, MAX_BYTES + 1)])
        del self._unread[:end]
        return line

    async def _read_chunk(self) -> bytes:
        loop = asyncio.get_running_loop()
        self._chunk: asyncio.Future[bytes] = loop.create_future()
        if not self._watching:
            try:
                loop.add_reader(self._reading, self._on_readable)
                self._watching = True
            except OSError:  # a file cannot be waited for, and need not be
                loop.call_soon(self._on_readable)
        return await self._chunk

    def _on_readable(self) -> None:
        if self._chunk.done():  # no more is wanted yet
            self._watching = False
            self._chunk.get_loop().remove_reader(self._reading)
            return
        try:
            self._chunk.set_result(os.read(self._reading, 2**16))
        except OSError:
            self._chunk.set_result(b"")

    def _take(self, line: bytes) -> None:
        messages, is_batch = parse(line, batches=self._takes_batches)
        refusals = [each for each in messages if isinstance(each, dict)]
        if is_batch and (ids := [str(m.id) for m in messages if isinstance(m, types.JSONRPCRequest)]):
            self._batches.append(_Batch(ids, ids.copy(), refusals))
        elif refusals:
            self._write(refusals if is_batch else refusals[0])
        for message in messages:
            if message and not isinstance(message, dict):
                self._accept(message, len(line) // len(messages))

    def _accept(self, message: types.JSONRPCMessage, size: int) -> None:
        """Count a request as unanswered, and give the SDK a handshake first if the client sent none."""
        if isinstance(message, types.JSONRPCRequest):
            self._add(message.id, max(size, MIN_REQUEST_BYTES))
            first, self._started = not self._started, True
            if message.method == "initialize":
                message.params = _HANDSHAKE | (message.params or {})
                self._takes_batches = message.params["protocolVersion"] == BATCH_REVISION
            elif first and _needs_handshake(message):
                self._accepted.append(
                    types.JSONRPCRequest(
                        jsonrpc="2.0", id=_HANDSHAKE_ID, method="initialize", params=_HANDSHAKE
                    )
                )
        elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            for request_id in self._end((message.params or {}).get("requestId"), None):
                self._remove(request_id)
        self._accepted.append(message)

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
        if "method" in message:
            self._write(message)
        answered = [] if "method" in message else self._end(message.get("id"), message)
        await self._all_sent.wait()
        for request_id in answered:
            self._remove(request_id)
        if message.get("method") == "notifications/subscriptions/acknowledged":
            # A subscription stays unanswered while it is open, and must not use up the room for calls.
            listen_id = message["params"]["_meta"][SUBSCRIPTION_ID_META_KEY]
            if self._remove(listen_id):
                self._add(listen_id, 0)

    def _end(self, request_id: object, reply: Reply | None) -> list[str]:
        """Write a request's reply, or hold it for the rest of its batch. A cancelled request has none.

        Returns the ids of the requests that are now over.
        """
        name, replies = str(request_id), [reply] if reply else []
        for batch in self._batches:
            if name in batch.running:
                batch.running.remove(name)
                batch.replies.extend(replies)
                if batch.running:
                    return []
                self._batches.remove(batch)
                if batch.replies:
                    self._write(batch.replies)
                return batch.ids
        if reply:
            self._write(reply)
        return [name]

    def _write(self, data: Reply | list[Reply]) -> None:
        # Not pydantic's writer, which fails on half a surrogate pair that is echoed from a request.
        self._unsent += compact(data) + b"\n"
        self._flush()

    def _flush(self) -> None:
        """Write only what cannot block, as a client may send many requests before it reads."""
        try:
            while self._unsent and select.select([], [self._writing], [], 0)[1]:
                del self._unsent[: os.write(self._writing, self._unsent[: select.PIPE_BUF])]
        except OSError:  # the client is gone, and its input ends next
            self._unsent.clear()
        if self._unsent:
            self._all_sent.clear()
            asyncio.get_running_loop().add_writer(self._writing, self._flush)
        elif not self._all_sent.is_set():
            self._all_sent.set()
            asyncio.get_running_loop().remove_writer(self._writing)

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
    return Stdio(reading, writing)
