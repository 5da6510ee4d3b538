"""Starts a repository's server."""

import _socket
import fcntl
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from interlock_hook import wire


@contextmanager
def address_lock(address: str) -> Iterator[None]:
    """Sockets are made and removed by one process at a time."""
    folder = os.open(os.path.dirname(address), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def start_server(worktree: str, address: str) -> _socket.socket | None:
    """A connection to a new server, or None if none can start.

    The client listens first and hands the socket over, so calls queue while the server loads.
    """
    with suppress(OSError), address_lock(address):
        if connection := wire.connect(address):
            return connection
        with suppress(FileNotFoundError):
            os.unlink(address)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            subprocess.Popen(
                [sys.executable, "-P", "-m", "interlock_hook.server", worktree],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"MALLOC_ARENA_MAX": "2", **os.environ},  # else each thread keeps a heap of its own
                start_new_session=True,
            )
            return wire.connect(address)
    return None
