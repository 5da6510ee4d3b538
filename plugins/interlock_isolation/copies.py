"""A copy is a file or a server that holds other code than the tree's. Its use can be watched, or denied."""

import json
import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import attrs

from interlock_isolation import connections, pythons, reads
from interlock_isolation.places import Checkouts
from interlock_isolation.servers import Server

Copy = Path | Server


@attrs.define
class Uses:
    """Whoever it was that read the file, or connected to the server."""

    seen: set[Copy] = attrs.Factory(set)
    unknown: set[Copy] = attrs.Factory(set)  # a use of these would not show


def _split(copies: Collection[Copy]) -> tuple[list[Path], list[Server]]:
    files = [each for each in copies if isinstance(each, Path)]
    return files, [each for each in copies if isinstance(each, Server)]


@contextmanager
def watching(copies: Collection[Copy]) -> Iterator[Uses]:
    """What it gives is filled in after the block."""
    files, listening = _split(copies)
    watched, uses = reads.watch(files), Uses()
    with connections.watching() if listening else nullcontext(connections.Connected()) as connected:
        yield uses
    uses.seen = {*watched.so_far(), *(each for each in listening if each.port in connected.ports)}
    uses.unknown = {*watched.unseen, *(() if connected.is_complete else listening)}


def denying(checkouts: Checkouts, copies: Collection[Copy], lines: Sequence[str]) -> list[str]:
    """Shell lines that do the same with the copies out of reach, and fail if this system cannot do that."""
    files, listening = _split(copies)
    (folder := checkouts.own.git_dir / "interlock-denied").mkdir(exist_ok=True)
    denied = {"files": [str(file) for file in files], "ports": [each.port for each in listening]}
    (listed := folder / "list.json").write_text(json.dumps(denied))
    start = [sys.executable, "-I", "-S", str(pythons.STARTUP / "interlock_deny.py"), str(listed)]
    return [f"exec {shlex.join([*start, line])}" for line in lines]
