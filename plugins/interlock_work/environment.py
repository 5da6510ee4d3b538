"""The variables that keep each worktree's and test checkout's ports, containers and packages apart."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from interlock.errors import WrongState
from interlock_git.index import read_cache, write_cache
from interlock_git.locks import file_lock
from interlock_git.repo import Repo
from interlock_work import venvs

PORTS_EACH = 10
_FIRST_PORTS = range(10000, 32760, PORTS_EACH)  # below those that systems give to outgoing connections
_PORT, _PROJECT = "interlock-port", "interlock-project"  # in the checkout's git directory


def variables(checkout: Repo, name: str) -> dict[str, str]:
    """What commands in a checkout get on top of the user's environment. Its ports are its own from now on."""
    own = {"INTERLOCK_AGENT": name, "INTERLOCK_PORT": str(_first_port(checkout))}
    return own | {"COMPOSE_PROJECT_NAME": _project(checkout)} | venvs.activation(checkout)


@contextmanager
def setting_up(checkout: Repo, name: str) -> Iterator[dict[str, str]]:
    """The variables for `setup`, which installs Python packages for this checkout and not for the user.

    If it installs any, `variables` activates them from then on.
    """
    venvs.create(checkout)
    try:
        yield variables(checkout, name)
    finally:
        venvs.remove_if_unused(checkout)


def shell_variables(worktree: Repo, name: str) -> dict[str, str]:
    """For an agent's own commands. These get a Python environment of the worktree's, whatever `setup` did."""
    if own := venvs.activation_of_dot_venv(worktree):
        return variables(worktree, name) | own
    venvs.create(worktree)
    return variables(worktree, name)


def _digest(checkout: Repo) -> str:
    return hashlib.sha256(bytes(checkout.git_dir)).hexdigest()[:8]


def _project(checkout: Repo) -> str:
    """Kept, so that `teardown` finds the containers of a worktree that has moved."""
    if not (project := read_cache(checkout, _PROJECT)):
        folders = " ".join(dict.fromkeys([checkout.main_root.name, checkout.root.name]))
        project = "-".join([*re.findall("[a-z0-9]+", folders.lower()[-40:]), _digest(checkout)])
        write_cache(checkout, _PROJECT, project)
    return project


def _registry(repo: Repo) -> Path:
    """A folder for all the user's repositories. In it, each first port is a link to its holder's record."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    folder = Path(state, "interlock", "ports")
    with suppress(OSError):
        if folder.is_absolute():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return repo.state_dir / "ports"


def _holder(link: Path) -> Path | None:
    """The record goes with its checkout, so ports come free however that is removed."""
    with suppress(OSError):
        if link.read_text().strip() == link.name:
            return link.readlink()
    return None


def _can_bind(first: int) -> bool:
    """Whether no other program listens on any of these ports."""
    import errno
    import socket

    for port in range(first, first + PORTS_EACH):
        try:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:  # any other error is a sandbox that allows no sockets
                return False
    return True


def _first_port(checkout: Repo) -> int:
    registry, record = _registry(checkout), checkout.git_dir / _PORT
    had = read_cache(checkout, _PORT) or ""
    if had.isdecimal() and _holder(registry / had) == record:
        return int(had)
    with file_lock(registry / "lock"):
        had = read_cache(checkout, _PORT) or ""
        if had.isdecimal() and _holder(registry / had) in (record, None):  # the repository may have moved
            port = int(had)
        else:
            port = _free_port(registry, start=int(_digest(checkout), 16) % len(_FIRST_PORTS))
            record.write_text(f"{port}\n")
        (registry / str(port)).unlink(missing_ok=True)
        (registry / str(port)).symlink_to(record)
    return port


def _free_port(registry: Path, start: int) -> int:
    """Each checkout searches from a `start` of its own, because other users' registries cannot be read."""
    for port in chain(_FIRST_PORTS[start:], _FIRST_PORTS[:start]):
        if _holder(registry / str(port)) is None and _can_bind(port):
            return port
    hint = "Remove some worktrees with `interlock clean`."
    raise WrongState(f"all ports from {_FIRST_PORTS.start} to {_FIRST_PORTS.stop} are held", hint=hint)
