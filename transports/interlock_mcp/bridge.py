"""Hands messages from the reading thread to the SDK's server, and its messages to the wire."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

import anyio
import mcp_types as types
from anyio.abc import ObjectStream
from mcp.shared.message import SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from interlock_mcp.turns import TURN_SECONDS
from interlock_mcp.wire import Wire

OLDEST_REVISION = "2024-11-05"

_OWN_ID = "interlock/handshake"
_HANDSHAKE = {
    "protocolVersion": OLDEST_REVISION,
    "capabilities": {},
    "clientInfo": {"name": "mcp", "version": ""},
}


def has_envelope(request: types.JSONRPCRequest) -> bool:
    """Whether it names its revision, as every request does in those with no handshake."""
    meta = (request.params or {}).get("_meta")
    return isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta


class Bridge(ObjectStream[SessionMessage]):
    """Both of the SDK's streams. `close_streams` makes it answer the subscriptions that are still open."""

    def __init__(self, wire: Wire, close_streams: Callable[[], None]) -> None:
        self._wire, self._close_streams = wire, close_streams
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Queue[types.JSONRPCMessage | None] = asyncio.Queue()
        self._owed: dict[str, threading.Event] = {}  # by id; set once the request has taken effect
        self._opened = False

    def tell(self, message: types.JSONRPCMessage | None) -> None:
        """None ends the input."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._ready.put_nowait, message)

    def ask(self, request: types.JSONRPCRequest) -> None:
        """Waits a turn for it to take effect, so that a subscription hears of the call that follows it."""
        if request.method == "initialize":
            request.params = _HANDSHAKE | (request.params or {})
        elif not self._opened and not has_envelope(request):  # the SDK refuses a client that skips it
            self.tell(types.JSONRPCRequest(jsonrpc="2.0", id=_OWN_ID, method="initialize", params=_HANDSHAKE))
        self._opened = True
        self._owed[str(request.id)] = settled = threading.Event()
        self.tell(request)
        settled.wait(TURN_SECONDS)

    def cancel(self, request_id: str) -> None:
        self._owed.pop(request_id, None)

    async def receive(self) -> SessionMessage:
        if message := await self._ready.get():
            return SessionMessage(message)
        self._ready.put_nowait(None)  # the SDK asks again if input ended before any request
        while self._owed:
            self._close_streams()
            await anyio.sleep(0.01)
        raise anyio.EndOfStream

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        if message.get("id") != _OWN_ID:
            self._wire.write(**message)
        if message.get("method") == "notifications/subscriptions/acknowledged":
            settled = self._owed.get(str(message["params"]["_meta"][SUBSCRIPTION_ID_META_KEY]))
        else:
            settled = None if "method" in message else self._owed.pop(str(message.get("id")), None)
        if settled:
            settled.set()

    async def send_eof(self) -> None:
        pass

    async def aclose(self) -> None:
        pass
