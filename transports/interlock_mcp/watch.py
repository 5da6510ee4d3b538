"""Notices when any process changes a resource that a client has subscribed to."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from interlock.errors import InvalidInput, StoreError
from interlock.store import Store

MAX_WATCHED = 1000
MAX_URI = 2000
COALESCE_SECONDS = 0.02
RECHECK_SECONDS = 5  # files change and leases expire with no commit to say so
# As multiples of what a resource costs to read, so that a large one is read less often.
BUSY_PAUSE, IDLE_PAUSE = 4, 1000


class Watcher:
    """After a commit it reads each subscribed resource again, and notifies only of those that differ.

    With no subscription it does nothing at all.
    """

    def __init__(
        self,
        stores: Callable[[], Sequence[Store]],
        read: Callable[[str], str],
        notify: Callable[[str], Awaitable[None]],
    ) -> None:
        self._stores, self._read, self._notify = stores, read, notify
        self._subscribers: Counter[str] = Counter()
        self._watches: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._stop = threading.Event()
        self._adding = asyncio.Lock()

    async def add(self, uri: str) -> None:
        """Once this returns, no change is missed."""
        async with self._adding:
            if uri not in self._watches:
                if len(self._watches) == MAX_WATCHED or len(uri) > MAX_URI:
                    limit = f"{MAX_WATCHED:,} subscriptions, to URIs of up to {MAX_URI:,} characters"
                    raise InvalidInput(f"the limit is {limit}", hint="Subscribe to fewer.")
                if not self._watches:
                    await self._start()
                changed = asyncio.Event()
                changed.set()  # a commit may come between this first reading and the next line
                state, _ = await asyncio.to_thread(self._hash_and_cost, uri)
                self._watches[uri] = asyncio.create_task(self._follow(uri, state, changed)), changed
            self._subscribers[uri] += 1

    def remove(self, uri: str) -> None:
        self._subscribers[uri] -= 1
        if not self._subscribers[uri]:
            del self._subscribers[uri]
            self._watches.pop(uri)[0].cancel()
        if not self._watches and not self._adding.locked():
            self._stop.set()

    def close(self) -> None:
        self._stop.set()
        for task, _ in self._watches.values():
            task.cancel()

    async def _start(self) -> None:
        self._stop.set()
        self._stop = threading.Event()
        cursors = await asyncio.to_thread(lambda: [(store, store.wait(None, 0)) for store in self._stores()])
        for store, cursor in cursors:
            arguments = (store, cursor, self._stop, asyncio.get_running_loop())
            threading.Thread(target=self._listen, args=arguments, daemon=True).start()

    def _listen(
        self, store: Store, cursor: int, stop: threading.Event, loop: asyncio.AbstractEventLoop
    ) -> None:
        while not stop.is_set():
            try:
                before, cursor = cursor, store.wait(cursor, 1)
            except StoreError:  # such as a database server that is restarting
                stop.wait(1)
                continue
            if cursor != before:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(self._wake)
                stop.wait(COALESCE_SECONDS)

    def _wake(self) -> None:
        for _, changed in self._watches.values():
            changed.set()

    def _hash_and_cost(self, uri: str) -> tuple[int, float]:
        started = time.thread_time()
        return hash(self._read(uri)), time.thread_time() - started

    async def _follow(self, uri: str, state: int, changed: asyncio.Event) -> None:
        while True:
            await changed.wait()
            changed.clear()
            before, (state, cost) = state, await asyncio.to_thread(self._hash_and_cost, uri)
            if state != before:
                await self._notify(uri)
            await asyncio.sleep(BUSY_PAUSE * cost)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(RECHECK_SECONDS, IDLE_PAUSE * cost)):
                    await changed.wait()
            changed.set()
