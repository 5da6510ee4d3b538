"""Sees which local ports get a new TCP connection. It cannot tell whose."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import psutil

_COUNTERS = Path("/proc/net/snmp")
_INTERVAL = 1.0  # seconds. A closed connection stays listed for 60, unless it was reset


@attrs.define
class Connected:
    ports: set[int] = attrs.Factory(set)
    is_complete: bool = False  # not if any connection was reset meanwhile, nor on macOS, which lists none


def _resets() -> str | None:
    with suppress(OSError, ValueError):
        names, values = (row.split() for row in _COUNTERS.read_text().split("\n") if row.startswith("Tcp:"))
        return values[names.index("EstabResets")]
    return None


def _listed() -> set[tuple[int, int]]:
    """The two ports of each, open or lately closed, in both orders."""
    with suppress(psutil.AccessDenied):
        ends = [(each.laddr, each.raddr) for each in psutil.net_connections("tcp")]
        pairs = [(near[1], far[1]) for near, far in ends if near and far]
        return {*pairs, *((far, near) for near, far in pairs)}
    return set()


@contextmanager
def watching() -> Iterator[Connected]:
    """What it gives is filled in after the block."""
    found, done, resets, before = Connected(), threading.Event(), _resets(), _listed()

    def look() -> None:
        found.ports.update(port for port, _ in _listed() - before)

    def keep_looking() -> None:
        while not done.wait(_INTERVAL):
            look()

    (thread := threading.Thread(target=keep_looking)).start()
    try:
        yield found
    finally:
        done.set()
        thread.join()
    look()
    found.is_complete = resets is not None and resets == _resets()
