"""Servers that run another checkout's code, such as `npm run dev`, and whether anything connects to them."""

import os
import re
import subprocess
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import psutil

from interlock_isolation.places import Checkouts, Kind

# A database that was started in a checkout is none of these, and so runs none of its code.
_RUNS_SOURCE = re.compile(
    r"(?i).*/((python|pypy|node|bun|deno|ruby|perl|php|java|dotnet|beam)[^/]*|go-build.*)"
)
_NETSTAT_LINE = re.compile(r"^tcp\S* +\d+ +\d+ +\S+[.:](\d+) +\S+[.:](\d+) ", re.MULTILINE)
_INTERVAL = 1.0  # seconds. A closed connection stays listed for 30 or more


@attrs.frozen
class Server:
    port: int
    pid: int
    checkout: Path

    def __str__(self) -> str:
        return f"the server on port {self.port} (process {self.pid}, from {self.checkout})"


def _checkout_of(checkouts: Checkouts, process: psutil.Process) -> Path | None:
    """The other checkout whose code a process runs."""
    if not _RUNS_SOURCE.fullmatch(program := process.exe()):
        place = checkouts.place(program)
        return place.checkout if place and place.kind is not Kind.INSTALLED else None
    words = process.cmdline()
    if any(os.path.basename(word).startswith("interlock") for word in words[:3]):
        return None
    scripts = (each for each in map(checkouts.place, words[1:]) if each and each.kind is not Kind.INSTALLED)
    return next((place.checkout for place in scripts), None) or checkouts.other_holding(process.cwd())


def servers_of(checkouts: Checkouts) -> set[Server]:
    """Those of this user. Nobody may look into another's processes."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and (checkout := _checkout_of(checkouts, process)):
                listening = (each for each in process.net_connections("tcp") if each.status == "LISTEN")
                found |= {Server(each.laddr.port, process.pid, checkout) for each in listening}
    return found


def _connections() -> set[tuple[int, int]]:
    """The two ports of each, open or lately closed, in both orders."""
    try:
        pairs = [(each.laddr[1], each.raddr[1]) for each in psutil.net_connections("tcp") if each.raddr]  # type: ignore[misc]
    except psutil.AccessDenied:  # on macOS, where it would look into every process
        netstat = subprocess.run(["/usr/sbin/netstat", "-an"], capture_output=True, text=True, check=False)
        pairs = [(int(near), int(far)) for near, far in _NETSTAT_LINE.findall(netstat.stdout)]
    return {*pairs, *((far, near) for near, far in pairs)}


@contextmanager
def watching(servers: Collection[Server]) -> Iterator[set[Server]]:
    """After the block, the set holds those that got a new connection during it. It cannot tell whose."""
    called, done = set[Server](), threading.Event()
    if not servers:
        yield called
        return
    before = _connections()

    def look() -> None:
        ports = {port for port, _ in _connections() - before}
        called.update(server for server in servers if server.port in ports)

    def keep_looking() -> None:
        while not done.wait(_INTERVAL):
            look()

    (thread := threading.Thread(target=keep_looking)).start()
    try:
        yield called
    finally:
        done.set()
        thread.join()
    look()
