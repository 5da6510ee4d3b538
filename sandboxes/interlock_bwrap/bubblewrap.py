"""Turn a policy into bubblewrap's arguments."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import attrs

from interlock.sandbox import Command, key_folder

_TMP, _RUN = Path("/tmp"), Path("/run")
_WORKSPACE = "/workspace"
# Root keeps its capabilities unless told otherwise, and could then remount anything writable.
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_DEVICES = ("--dev", "/dev", "--proc", "/proc")
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store"
_ETC = (
    "alternatives ld.so.cache ld.so.conf ld.so.conf.d passwd group nsswitch.conf hosts resolv.conf services "
    "protocols localtime os-release mime.types ssl/certs ssl/openssl.cnf pki/tls/certs pki/ca-trust java*"
)


@attrs.frozen
class Bubblewrap:
    """Shows the whole host read-only or, if `minimal`, only the system and what the policy lists."""

    minimal: bool
    isolates = True

    def problem(self) -> str | None:
        program = shutil.which("bwrap")
        return _probe(program) if program else "bubblewrap is not installed"

    def confine(self, command: Command) -> AbstractContextManager[Command]:
        argv = [shutil.which("bwrap") or "bwrap", *_ISOLATION]
        if command.policy.allow_network:
            argv.append("--share-net")
        argv += self._minimal(command) if self.minimal else self._whole_host(command)
        env = {**command.env, "TMPDIR": "/tmp", "XDG_CACHE_HOME": "/tmp/.cache"}
        if self.minimal:
            env["HOME"] = "/tmp"
        return nullcontext(attrs.evolve(command, argv=(*argv, "--", *command.argv), env=env))

    def _whole_host(self, command: Command) -> Iterator[str]:
        # A socket can be used even on a read-only mount, and the host's are under /run and /tmp.
        hidden = [folder for folder in (_TMP, _RUN) if folder.is_dir()]
        yield from ("--ro-bind", "/", "/", *_DEVICES)
        for folder in hidden:
            yield from ("--tmpfs", str(folder))
        searched = os.pathsep.join(command.env.get(name, "") for name in ("PATH", "PYTHONPATH"))
        found = (Path(name) for name in (*searched.split(os.pathsep), "/etc/resolv.conf"))
        writable = command.writable()
        implied = [path for path in found if path.is_absolute() and path.exists() and path not in hidden]
        implied = [path for path in implied if not any(map(path.is_relative_to, writable))]
        readable = [*command.readable(), *implied]
        readable += _tmp_entries([*readable, *writable])
        yield from _binds(readable, writable, command.tree)
        links = _links_outside(readable, writable)
        yield from _symlinks(link for link in links if any(map(link.is_relative_to, hidden)))
        if key_folder().is_dir():
            yield from ("--tmpfs", str(key_folder().resolve()))
        yield from _mounts(command)
        yield from ("--chdir", str(command.tree or _TMP))

    def _minimal(self, command: Command) -> Iterator[str]:
        system = [path for path in map(Path, _SYSTEM.split()) if path.exists()]
        system += [path for name in _ETC.split() for path in Path("/etc").glob(name) if path.exists()]
        readable, writable = [*system, *command.readable()], command.writable()
        # The folders that lead to a path under /tmp are no scratch space: a write there must fail.
        leading = [
            str(top) for top in _tmp_entries([*readable, *writable]) if top not in {*readable, *writable}
        ]
        yield from _DEVICES
        for folder in ("/tmp", *leading):
            yield from ("--tmpfs", folder)
        yield from _binds(readable, writable, command.tree)
        yield from _symlinks(_links_outside(readable, writable))
        keys = key_folder().resolve()
        if keys.is_dir() and any(keys.is_relative_to(path.resolve()) for path in (*readable, *writable)):
            yield from ("--tmpfs", str(keys))
        yield from _mounts(command)
        if command.tree:
            flag = "--bind" if command.policy.repository_writable else "--ro-bind"
            yield from (flag, str(command.tree), _WORKSPACE)
            yield from ("--ro-bind-try", str(command.tree / ".git"), f"{_WORKSPACE}/.git")
            for inner in (path.resolve() for path in writable):
                if command.tree in inner.parents:
                    yield from ("--bind", str(inner), f"{_WORKSPACE}/{inner.relative_to(command.tree)}")
        for folder in (*leading, "/"):
            yield from ("--remount-ro", folder)
        yield from ("--chdir", _WORKSPACE if command.tree else "/tmp")


@functools.cache
def _probe(program: str) -> str | None:
    """Containers and hardened kernels often have the program but forbid its namespaces."""
    argv = [program, *_ISOLATION, "--ro-bind", "/", "/", *_DEVICES, "/bin/sh", "-c", ":"]
    tried = subprocess.run(argv, capture_output=True, text=True, errors="replace", env={}, check=False)
    return f"bubblewrap cannot start here: {tried.stderr.strip()}" if tried.returncode else None


def _tmp_entries(paths: Iterable[Path]) -> list[Path]:
    """The entries of /tmp that contain these paths."""
    real = (path.resolve() for path in paths)
    return sorted({Path(*path.parts[:3]) for path in real if _TMP in path.parents})


def _binds(readable: Iterable[Path], writable: Iterable[Path], tree: Path | None) -> Iterator[str]:
    flags = {path.resolve(): "--ro-bind" for path in readable}
    flags |= {path.resolve(): "--bind" for path in writable}
    if tree and (tree / ".git").exists():
        # Git later runs here outside the sandbox, and would obey a rewritten config or hook.
        flags.setdefault(tree / ".git", "--ro-bind")
    for path in sorted(flags):  # parents first, so the narrower rule wins
        yield from (flags[path], str(path), str(path))


def _links_outside(*groups: Iterable[Path]) -> list[Path]:
    """The symlinks on the way to these paths, such as /bin, that are not inside any of them."""
    paths = [path for group in groups for path in group]
    shown = {path.resolve() for path in paths}
    return sorted({link for path in paths for link in _links(path) if shown.isdisjoint(link.parents)})


def _links(path: Path) -> Iterator[Path]:
    for step in (*path.parents, path):
        if step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from _links(link.parent / link.readlink())


def _symlinks(links: Iterable[Path]) -> Iterator[str]:
    for link in links:
        yield from ("--symlink", str(link.readlink()), str(link))


def _mounts(command: Command) -> Iterator[str]:
    for inside, outside in command.mounts.items():
        yield from ("--ro-bind", str(outside), inside)
