"""Locks that end with their process."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from interlock.errors import InterlockError


class Locked(InterlockError):
    code = "locked"


@contextmanager
def file_lock(path: Path, *, wait: bool = True, on_wait: Callable[[], object] | None = None) -> Iterator[int]:
    """Hold a lock against other processes and threads; yields its descriptor. Raises Locked unless `wait`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                hint = "Try again when it has finished."
                raise Locked(f"another process holds {path}", hint=hint) from None
            if on_wait:
                on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def is_locked(path: Path) -> bool:
    """It takes a shared lock for a moment, so two who ask do not see each other."""
    with suppress(OSError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
