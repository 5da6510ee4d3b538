"""Runs jobs in the order given, without letting a slow one hold up the rest."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

TURN_SECONDS = 1
MAX_RUNNING = 64
MAX_WAITING_BYTES = 16 * 2**20
MIN_WEIGHT = 2**14  # so that no more than 1,024 wait, however small

Job = Callable[[Callable[[], None]], None]  # it is given a function that lets the next job start


class _Turn:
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


class Turns:
    """A job lets the next go by when it ends, says so, or has run for a second."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_RUNNING)
        self._last: _Turn | None = None
        self._room = threading.Condition()
        self._waiting = 0

    def add(self, job: Job, size: int) -> None:
        """Blocks while too much waits, so that a client which floods the server fills only its own pipe."""
        weight = max(size, MIN_WEIGHT)
        with self._room:
            self._room.wait_for(lambda: self._waiting < MAX_WAITING_BYTES)
            self._waiting += weight
        earlier, self._last = self._last, _Turn()
        self._threads.submit(self._run, job, weight, earlier, self._last)

    def _run(self, job: Job, weight: int, earlier: _Turn | None, turn: _Turn) -> None:
        turn.take_after(earlier)
        with self._room:
            self._waiting -= weight
            self._room.notify()
        try:
            job(turn.end)
        finally:
            turn.end()

    def finish(self) -> None:
        self._threads.shutdown()
