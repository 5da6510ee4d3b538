"""Starts a worker that has the broker's socket and nothing else of the host."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import attrs

from interlock import sandbox
from interlock.compat import variable_names
from interlock.errors import PluginError
from interlock.host import first_party
from interlock.plane import Plane
from interlock_broker.options import SOCKET, TOKEN_NAME
from interlock_git.repo import open_repo
from interlock_git.worktrees import list_worktrees
from interlock_observe.keys import secret

INSIDE = Path("/run/claim-plane/broker.sock")


@contextmanager
def _socket_folder(socket: Path) -> Iterator[Path]:
    """A folder that contains only the socket, and the new one whenever the broker restarts."""
    done = threading.Event()
    with tempfile.TemporaryDirectory(prefix=".interlock-", dir=socket.parent) as name:
        link, spare = Path(name, INSIDE.name), Path(name, "next")
        os.link(socket, link)

        def follow() -> None:
            while not done.wait(0.1):
                with suppress(OSError):
                    if socket.is_socket() and not socket.samefile(link):
                        os.link(socket, spare, follow_symlinks=False)
                        spare.replace(link)

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield link.parent
        finally:
            done.set()
            thread.join()


def _own_source() -> list[Path]:
    """Interlock's packages, for `broker-call`. An editable install keeps them outside its Python."""
    names = {"interlock", *(entry.module.partition(".")[0] for entry in first_party().values())}
    specs = filter(None, map(find_spec, names))
    return sorted(
        Path(folder).resolve() for spec in specs for folder in spec.submodule_search_locations or ()
    )


def _exposed(parts: set[Path], mounted: Sequence[Path]) -> list[Path]:
    """The outermost parts of the repository that lie in a folder which the worker gets, such as /usr."""
    inside = {part for part in parts if part.is_dir() and any(map(part.is_relative_to, mounted))}
    return sorted(part for part in inside if inside.isdisjoint(part.parents))


def run_worker(
    plane: Plane, line: str, socket: Path, root: Path, variable: str, policy: sandbox.SandboxPolicy
) -> int:
    settings = {SOCKET: str(INSIDE), TOKEN_NAME: variable, variable: os.fsdecode(secret(variable))}
    env = {name: text for ours, text in settings.items() for name in variable_names(ours)}
    system = ("/usr", "/bin", "/lib", "/lib64", sys.prefix, sys.base_prefix)
    mounted = [Path(path).expanduser().resolve() for path in (*system, *policy.readable_paths)]
    repo = open_repo(root)
    parts = {repo.root, repo.common_dir, *(each.path for each in list_worktrees(repo))}
    source = [str(path) for path in _own_source() if not any(map(path.is_relative_to, (*mounted, *parts)))]
    policy = attrs.evolve(policy, readable_paths=(*policy.readable_paths, *source))
    with _socket_folder(socket) as socket_folder, tempfile.TemporaryDirectory(prefix="interlock-") as empty:
        mounts = {str(part): Path(empty) for part in _exposed(parts, mounted)} | {
            str(INSIDE.parent): socket_folder
        }
        outcome = sandbox.run(plane, line, None, policy=policy, env=env, mounts=mounts, capture=False)
    if not outcome.sandbox_enforced:
        hint = "Install bubblewrap. On macOS, run the broker and its worker in a Linux VM."
        raise PluginError(outcome.stderr_tail, hint=hint)
    return outcome.returncode
