"""Files that survive a crash: locks that end with their process, and writes that are whole or absent."""

import fcntl
import os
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
                raise Locked(
                    f"another process holds {path}", hint="Try again when it has finished."
                ) from None
            if on_wait:
                on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def draft_of(path: Path) -> Path:
    """Where a file is written first, which a killed process leaves behind."""
    path = path.resolve()
    return path.with_name(f".{path.name}.interlock")


def write_durably(path: Path, content: bytes, *, executable: bool = False) -> None:
    """All or nothing, even across a power cut. Writes through any symlink, and keeps the permissions."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        draft.touch(0o777 if executable else 0o666)
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
