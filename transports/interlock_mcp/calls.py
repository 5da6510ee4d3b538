"""Runs one client's tool calls in the order sent, on whichever threads."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs

from interlock.plane import Client
from interlock_mcp.service import Service, sendable

TURN_SECONDS = 1


@attrs.define
class Call:
    tool: str
    arguments: Mapping[str, Any]
    client: str
    report: Callable[[int, str], object]  # sends the client a numbered step of progress
    cancelled: bool = False


class _Turn:
    """A call lets the next go by when it ends, reports progress or has taken long."""

    def __init__(self) -> None:
        self.until: float | None = None
        self._over = threading.Event()
        self.end = self._over.set

    def take_after(self, earlier: "_Turn | None") -> None:
        while earlier and not earlier._over.is_set():
            left = TURN_SECONDS if earlier.until is None else earlier.until - time.monotonic()
            if left <= 0:
                break
            earlier._over.wait(left)
        self.until = time.monotonic() + TURN_SECONDS


class Calls:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.greeted: str | None = None  # the client, once the SDK has served it a call after a handshake
        self.ended = False  # the client will send no more
        self._last: _Turn | None = None

    def enqueue(self, call: Call) -> Callable[[], dict[str, Any]]:
        """Gives the call its place. What is returned must be run, and gives the protocol's result."""
        earlier, self._last = self._last, _Turn()
        return partial(self._run, call, earlier, self._last)

    def _run(self, call: Call, earlier: _Turn | None, turn: _Turn) -> dict[str, Any]:
        steps = itertools.count(1)

        def progress(text: str) -> None:
            turn.end()
            if not call.cancelled:
                call.report(next(steps), sendable(text))

        turn.take_after(earlier)
        try:
            if call.cancelled:
                return {}
            client = Client(call.client, lambda: self.ended or call.cancelled)
            texts, failed = self.service.call(call.tool, call.arguments, progress, client)
            return {"content": [{"type": "text", "text": text} for text in texts], "isError": failed}
        finally:
            turn.end()
