"""Servers that run another copy of the code, such as `npm run dev`."""

import os
import re
from contextlib import suppress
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


def _was_in_worktree(checkouts: Checkouts, gone: Path) -> bool:
    """A server may outlive its worktree. Those are made in a checkout, beside one, or in `NAME.worktrees`."""
    holder, main = next(filter(Path.exists, gone.parents)), checkouts.own.main_root
    usual = {Path(f"{main}.worktrees"), *(each.parent for each in checkouts.listed)}
    return holder in usual or checkouts.place(holder) is not None


def _code_folder(checkouts: Checkouts, process: psutil.Process) -> Path | None:
    """The other copy of the project in which an interpreter runs, or from which it has its script."""
    folder, words = Path(process.cwd()), process.cmdline()
    if any(os.path.basename(word).startswith("interlock") for word in words[:3]):
        return None
    for place in filter(None, (checkouts.place(folder / word.rpartition("=")[2]) for word in words[1:])):
        if place.kind is not Kind.INSTALLED:
            return place.checkout
    if not folder.exists():
        return folder if _was_in_worktree(checkouts, folder) else None
    if checkouts.is_own(folder) or not (repo := discover(folder)):
        return None
    return repo.root if repo.root in checkouts.others or _is_clone(checkouts.own, repo) else None


def _built_in(checkouts: Checkouts, program: str) -> Path | None:
    if not os.path.exists(program):
        return Path(program).parent if _was_in_worktree(checkouts, Path(program)) else None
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
