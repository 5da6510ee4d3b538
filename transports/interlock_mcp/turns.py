"""Runs jobs in the order given, without letting a slow one hold up the rest."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from interlock_mcp import heap

TURN_SECONDS = 1
MAX_RUNNING = 64
MAX_IDLE = 2  # each thread keeps caches of its own, so one that is not needed ends
MAX_WAITING_BYTES = 16 * 2**20
MIN_WEIGHT = 2**14  # so that no more than 1,024 wait, however small
HEAVY_SECONDS = 0.1  # of CPU; such a job may leave many megabytes free

Job = Callable[[Callable[[], None]], None]  # is given a function that ends its turn, and never raises


class Turns:
    """A job lets the next go by when it ends, says so, or has run for a second."""

    def __init__(self) -> None:
        lock = threading.RLock()
        self._due, self._room = threading.Condition(lock), threading.Condition(lock)
        self._jobs: deque[tuple[Job, int]] = deque()
        self._bytes = self._threads = self._idle = 0
        self._turn, self._until = 0, 0.0  # the latest turn, and when it lapses
        self._finishing = False

    def add(self, job: Job, size: int) -> None:
        """Blocks while too much waits, so that a client which floods the server fills only its own pipe."""
        with self._room:
            self._room.wait_for(lambda: self._bytes < MAX_WAITING_BYTES)
            self._jobs.append((job, weight := max(size, MIN_WEIGHT)))
            self._bytes += weight
            self._staff()

    def finish(self) -> None:
        """Returns once every job has run."""
        with self._room:
            self._finishing = True
            self._due.notify_all()
            self._room.wait_for(lambda: not self._threads)

    def _staff(self) -> None:
        """While a job waits, a thread stands by for it."""
        if self._jobs and self._idle:
            self._due.notify()
        elif self._jobs and self._threads < MAX_RUNNING:
            threading.Thread(target=self._work, daemon=True).start()
            self._threads, self._idle = self._threads + 1, self._idle + 1

    def _end(self, turn: int) -> None:
        with self._due:
            if turn == self._turn:
                self._until = 0
                self._staff()

    def _take(self) -> tuple[Job, int] | None:
        """The next job and its turn, once that has come; None if this thread should end."""
        with self._due:
            while not self._jobs or time.monotonic() < self._until:
                if not self._jobs and (self._finishing or self._idle > MAX_IDLE):
                    self._threads, self._idle = self._threads - 1, self._idle - 1
                    self._due.notify_all()
                    self._room.notify_all()
                    return None
                self._due.wait(self._until - time.monotonic() if self._jobs else None)
            job, weight = self._jobs.popleft()
            self._bytes, self._idle = self._bytes - weight, self._idle - 1
            self._turn, self._until = self._turn + 1, time.monotonic() + TURN_SECONDS
            self._room.notify_all()
            self._staff()
            return job, self._turn

    def _work(self) -> None:
        while taken := self._take():
            (job, turn), started = taken, time.process_time()
            job(partial(self._end, turn))
            del job, taken
            with self._due:
                self._idle += 1
                self._end(turn)
            if time.process_time() - started > HEAVY_SECONDS:
                heap.give_back()
