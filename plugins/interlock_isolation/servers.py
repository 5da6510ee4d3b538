"""Servers that run another copy of the code, such as `npm run dev`, and whether anything connects to them."""

import os
import re
import subprocess
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import psutil

from interlock import InterlockError
from interlock_git.repo import Repo, discover
from interlock_isolation.places import Checkouts, Kind

# Any other program, such as PostgreSQL, runs none of the code in the folder where it was started.
_RUNS_SOURCE = re.compile(
    r"(?i).*/((python|pypy|node|bun|deno|ruby|perl|php|java|dotnet|beam)[^/]*|go-build.*)"
)
_NETSTAT_LINE = re.compile(r"^tcp\S* +\d+ +\d+ +\S+[.:](\d+) +\S+[.:](\d+) ", re.MULTILINE)
_INTERVAL = 1.0  # seconds. A closed connection stays listed for 30 or more


@attrs.frozen
class Server:
    port: int
    pid: int
    folder: Path  # of its code

    def __str__(self) -> str:
        return f"the server on port {self.port} (process {self.pid}, from {self.folder})"


def _is_clone(own: Repo, other: Repo) -> bool:
    """Or another test checkout. One of the two has the other's last commit."""
    pairs = ((own.main, other), (other, own.main))
    return any((head := one.resolve("HEAD")) and another.has_object(head) for one, another in pairs)


def _code_folder(checkouts: Checkouts, process: psutil.Process) -> Path | None:
    """The other copy of the project in which an interpreter runs, or from which it has its script."""
    folder, words = Path(process.cwd()), process.cmdline()
    if any(os.path.basename(word).startswith("interlock") for word in words[:3]):
        return None
    for place in filter(None, (checkouts.place(folder / word.rpartition("=")[2]) for word in words[1:])):
        if place.kind is not Kind.INSTALLED:
            return place.checkout
    if not folder.exists():  # it may have outlived its worktree
        return folder
    if checkouts.is_own(folder) or not (repo := discover(folder)):
        return None
    return repo.root if repo.root in checkouts.others or _is_clone(checkouts.own, repo) else None


def _built_in(checkouts: Checkouts, program: str) -> Path | None:
    if not os.path.exists(program):  # as in a worktree that was removed
        return Path(program).parent
    place = checkouts.place(program)
    return place.checkout if place and place.kind is not Kind.INSTALLED else None


def _servers_in(checkouts: Checkouts, process: psutil.Process) -> set[Server]:
    is_interpreter = bool(_RUNS_SOURCE.fullmatch(program := process.exe()))
    built = None if is_interpreter or not program else _built_in(checkouts, program)
    sockets = process.net_connections("tcp") if is_interpreter or built else []
    ports = {each.laddr.port for each in sockets if each.status == "LISTEN"}
    folder = built or (_code_folder(checkouts, process) if ports else None)
    return {Server(port, process.pid, folder) for port in ports} if folder else set()


def servers_of(checkouts: Checkouts) -> set[Server]:
    """Those of this user. Nobody may look into another's processes."""
    found = set()
    for process in (each for each in psutil.process_iter() if each.pid != os.getpid()):
        with suppress(psutil.Error, OSError, InterlockError):
            found |= _servers_in(checkouts, process)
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
