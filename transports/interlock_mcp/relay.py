"""Lets the thread that reads input do quick work itself, without going deaf during slow work."""

import threading
import time
from collections.abc import Callable, Iterator

PATIENCE_SECONDS = 0.05

Job = Callable[[], None]


class Relay:
    """Takes jobs from an iterator that blocks. When one takes long, a new thread goes on with the rest."""

    def __init__(self, jobs: Iterator[Job]) -> None:
        self._jobs = jobs
        self._current: Job | None = None
        self._deciding = threading.Lock()
        self._busy = threading.Event()
        for target in (self._work, self._watch):
            threading.Thread(target=target, daemon=True).start()

    def _work(self) -> None:
        for job in self._jobs:
            with self._deciding:
                self._current = job
                if not self._busy.is_set():
                    self._busy.set()
            job()
            with self._deciding:
                if self._current is not job:
                    return
                self._current = None

    def _watch(self) -> None:
        """Looks now and then, as a timer for each job would cost the change of thread that this saves."""
        while self._busy.wait():
            before = self._current
            time.sleep(PATIENCE_SECONDS)
            with self._deciding:
                if self._current is before:
                    self._current = None
                    self._busy.clear()
                    if before:
                        threading.Thread(target=self._work, daemon=True).start()
