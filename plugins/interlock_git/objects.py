"""Reading objects and refs through a resident `git cat-file`: starting git takes longer than most reads."""

import atexit
import io
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, NamedTuple

from interlock_git.process import join_nul, run, start

_COMMAND = ("cat-file", "--batch-command", "-z")
_LOW_MEMORY = ("core.deltaBaseCacheLimit=8m", "core.packedGitLimit=32m", "core.packedGitWindowSize=4m")
_MAX_REQUEST = 8192  # bytes. That fits in a pipe, so git and we never both block on writing.
_MAX_AGE = 60  # seconds. Git never frees the objects that it parsed or the packs that it opened.
_MAX_READERS = 2


class Object(NamedTuple):
    oid: str
    kind: str
    content: bytes  # empty unless it was asked for


def _parse(output: IO[bytes], names: Sequence[str], *, contents: bool) -> Iterator[Object | None]:
    for name in names:
        line, missing = output.readline(), os.fsencode(name) + b" missing\n"
        if not line.endswith(b"\n"):
            raise EOFError
        if missing.startswith(line):  # a name may have several lines
            output.read(len(missing) - len(line))
            yield None
        elif (header := line.split())[-1].isdigit():
            content = output.read(int(header[2])) if contents else b""
            if contents and output.read(1) != b"\n":
                raise EOFError
            yield Object(header[0].decode(), header[1].decode(), content)
        else:  # ambiguous, or a submodule
            yield None


def _request(names: Sequence[str], contents: bool) -> bytes:
    return join_nul(f"{'contents' if contents else 'info'} {name}" for name in names)


def read_with_new_git(root: Path, names: Sequence[str], *, contents: bool) -> list[Object | None]:
    """The object for each name in the worktree at `root`, from a git that is started for this call."""
    output = run(root, *_COMMAND, stdin=_request(names, contents)).stdout
    return list(_parse(io.BytesIO(output), names, contents=contents))


class _Reader:
    def __init__(self, root: Path) -> None:
        self.child = start(root, *_COMMAND, config=_LOW_MEMORY, stderr=DEVNULL)
        self.until = time.monotonic() + _MAX_AGE

    def read(self, request: bytes, names: Sequence[str], contents: bool) -> list[Object | None]:
        assert self.child.stdin and self.child.stdout
        os.write(self.child.stdin.fileno(), request)
        return list(_parse(self.child.stdout, names, contents=contents))

    def close(self) -> None:
        with self.child:  # closing its input is not enough, as a forked process may have a copy
            self.child.kill()


_idle: list[tuple[object, _Reader]] = []  # the most recently used is last
_lock = threading.Lock()


def _take(key: object) -> _Reader | None:
    with _lock:
        at = next((at for at, (other, _) in enumerate(_idle) if other == key), None)
        reader = None if at is None else _idle.pop(at)[1]
    if reader and reader.until < time.monotonic():
        reader.close()
        return None
    return reader


def _put_back(key: object, reader: _Reader) -> None:
    with _lock:
        _idle.append((key, reader))
        spare = _idle.pop(0)[1] if len(_idle) > _MAX_READERS else None
    if spare:
        spare.close()


def read(root: Path, common_dir: Path, names: Sequence[str], *, contents: bool) -> list[Object | None]:
    """The same from a resident git, which still sees refs that have moved and objects that are new."""
    if len(request := _request(names, contents)) <= _MAX_REQUEST:
        with suppress(OSError, EOFError):  # if it has died, a new git answers or gives the error
            key = (root, os.stat(root).st_ino, os.stat(common_dir).st_ino)  # a folder may be recreated
            reader = _take(key) or _Reader(root)
            try:
                found = reader.read(request, names, contents)
            except BaseException:
                reader.close()
                raise
            _put_back(key, reader)
            return found
    return read_with_new_git(root, names, contents=contents)


@atexit.register
def _close_all() -> None:
    while _idle:
        _idle.pop()[1].close()


def _forget_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _close_all()  # Popen finds that they are not its children, and sends no signal


os.register_at_fork(after_in_child=_forget_after_fork)
