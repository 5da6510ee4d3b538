"""Takes requests off the socket, so that no client can keep another waiting."""

import asyncio
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from interlock_broker.protocol import MAX_REQUEST_BYTES, BrokerError, Reply, Request, failure, parse, to_line

CLIENT_TIMEOUT_SECONDS = 10.0
MAX_WAITING = 128
MAX_BUFFERED_BYTES = 16 * 2**20  # of large requests and replies, for all clients together
_QUICK_BYTES = 1 << 16

Handler = Callable[[Request, bool], Reply]  # the flag tells whether the client is confined


def _confined(client: socket.socket) -> bool:
    """Whether the client sees other mounts than we do, as a worker in `broker-run` does."""
    if sys.platform != "linux":
        return False
    pid, _, _ = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    except OSError:
        return True


def _on_daemon_thread(work: Callable[[], Reply]) -> "Future[Reply]":
    """On a thread that stopping does not wait for: a command is ended along with this process."""
    future: Future[Reply] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=lambda: future.set_result(work()), daemon=True).start()
    return future


class _Server:
    def __init__(self, token: bytes, handle: Handler) -> None:
        self.token = token
        self.handle = handle
        self.worker, self.searcher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.waiting: dict[asyncio.Timeout, None] = {}  # for a client's bytes, oldest first
        self.buffered: dict[asyncio.StreamReader, int] = {}
        self.stop: Future[None] = Future()

    def _count_bytes(self, client: asyncio.StreamReader, size: int) -> None:
        self.buffered.pop(client, None)
        if size > _QUICK_BYTES:
            if sum(self.buffered.values()) > MAX_BUFFERED_BYTES:
                hint = "Send fewer at once, and repeat this one."
                raise BrokerError("too many large requests and replies are under way", hint=hint)
            self.buffered[client] = size

    async def _line(self, reader: asyncio.StreamReader) -> bytes:
        line = bytearray()
        while True:
            piece, end, _ = (await reader.read(_QUICK_BYTES)).partition(b"\n")
            line += piece
            if len(line) > MAX_REQUEST_BYTES:
                hint = "Send only the lines that change, with replace_lines."
                raise BrokerError(f"the request is larger than {MAX_REQUEST_BYTES} bytes", hint=hint)
            self._count_bytes(reader, len(line))
            if end or not piece:
                return bytes(line)

    async def _receive(self, reader: asyncio.StreamReader) -> bytes:
        if len(self.waiting) >= MAX_WAITING:
            del self.waiting[oldest := next(iter(self.waiting))]
            if not oldest.expired():
                oldest.reschedule(asyncio.get_running_loop().time() + 0.5)
        try:
            async with asyncio.timeout(CLIENT_TIMEOUT_SECONDS) as limit:
                self.waiting[limit] = None
                try:
                    return await self._line(reader)
                finally:
                    self.waiting.pop(limit, None)
        except TimeoutError:
            raise BrokerError("the request came too slowly", hint="Send one whole line at once.") from None

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Reply:
        reading = partial(parse, line := await self._receive(reader), self.token)
        request = reading() if len(line) < _QUICK_BYTES else await asyncio.to_thread(reading)
        if request.op == "run_command":
            confined = _confined(writer.get_extra_info("socket"))
            return await asyncio.wrap_future(_on_daemon_thread(partial(self.handle, request, confined)))
        queue = self.searcher if request.op == "search_text" else self.worker
        return await asyncio.wrap_future(queue.submit(self.handle, request, False))

    async def _reply(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        try:
            line = to_line(await self._answer(reader, writer))
            self._count_bytes(reader, len(line))
        except Exception as error:
            self._count_bytes(reader, 0)
            return to_line(failure(error))
        return line

    async def _client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(0)
        with suppress(OSError, asyncio.CancelledError):
            writer.write(await self._reply(reader, writer))
            async with asyncio.timeout(CLIENT_TIMEOUT_SECONDS):
                await writer.drain()
            self._count_bytes(reader, 0)
            writer.write_eof()
            # A client that is still sending gets to read its refusal only if we take the rest.
            async with asyncio.timeout(1):
                while await reader.read(_QUICK_BYTES):
                    pass
        self._count_bytes(reader, 0)
        writer.transport.abort()

    async def run(self, listener: socket.socket) -> None:
        server = await asyncio.start_unix_server(self._client, sock=listener.dup())
        await asyncio.wrap_future(self.stop)
        server.close()
        # Requests that were taken get their replies.
        for queue in (self.searcher, self.worker):
            await asyncio.wrap_future(queue.submit(bool))
        await asyncio.sleep(0.01)


@contextmanager
def answering(listener: socket.socket, token: bytes, handle: Handler) -> Iterator[None]:
    """Serve in the background until the block ends. `handle` must not raise."""
    server = _Server(token, handle)
    thread = threading.Thread(target=asyncio.run, args=[server.run(listener)], daemon=True)
    with server.worker, server.searcher:
        thread.start()
        try:
            yield
        finally:
            server.stop.set_result(None)
            thread.join()
