"""When each request starts, and on which thread a call runs."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

import anyio

T = TypeVar("T")
Action = Callable[[], None]

MAX_RUNNING = 64
TURN_SECONDS = 1


class Turns:
    """Starts requests in the order sent, without letting a slow one hold up the rest."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()  # wakes its waiters first come, first served
        self._ended = asyncio.Event()  # these two are of the latest turn
        self._deadline = 0.0

    async def take(self) -> Action:
        """Wait for a turn, and return the function that ends it. It ends by itself after a second."""
        async with self._lock:
            if not self._ended.is_set() and (left := self._deadline - time.monotonic()) > 0:
                with anyio.move_on_after(left):
                    await self._ended.wait()
            self._ended, self._deadline = asyncio.Event(), time.monotonic() + TURN_SECONDS
            return self._ended.set

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        end = await self.take()
        try:
            yield
        finally:
            end()


def _work(jobs: "SimpleQueue[Action | None]") -> None:
    for job in iter(jobs.get, None):
        job()


class Workers:
    """One thread, and another for each slow call. An executor's own futures and locks slow a short call."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Action | None] | None = None  # the newest thread's
        self._running = 0
        self._one_ended = asyncio.Event()

    async def run(self, call: Callable[[], T], *, then: Action) -> T:
        """`then` runs on the loop when the call ends. A cancelled call still runs to its end."""
        await self._fewer_than(MAX_RUNNING)
        loop = asyncio.get_running_loop()
        result: asyncio.Future[T] = loop.create_future()

        def job() -> None:
            try:
                deliver = partial(result.set_result, call())
            except BaseException as error:
                deliver = partial(result.set_exception, error)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(end, deliver)

        def end(deliver: Action) -> None:
            if not result.cancelled():
                deliver()
            self._running -= 1
            self._one_ended.set()
            then()

        if self._running or self._jobs is None:  # a slow call keeps its thread
            self._retire()
            self._jobs = SimpleQueue()
            threading.Thread(target=_work, args=[self._jobs]).start()
        self._running += 1
        self._jobs.put(job)
        return await result

    async def _fewer_than(self, calls: int) -> None:
        while self._running >= calls:
            self._one_ended.clear()
            await self._one_ended.wait()

    def _retire(self) -> None:
        """The newest thread ends after its call."""
        if self._jobs:
            self._jobs.put(None)

    async def close(self) -> None:
        self._retire()
        await self._fewer_than(1)
