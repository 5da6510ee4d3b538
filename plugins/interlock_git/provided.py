"""The record of what `.worktreeinclude` and `setup` put in a worktree. It is kept in its git directory."""

import hashlib
import json
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from interlock.files import write_durably
from interlock_git.caches import is_cache, strays
from interlock_git.repo import Repo
from interlock_git.uncommitted import uncommitted

# Every snapshot reads the paths, and few read the fingerprints, of which there can be many.
_PATHS, _FINGERPRINTS = "interlock-provided", "interlock-provided-files"
_COPIES = "interlock-provided-copies"
_MAX_HASHED = 1 << 20  # bytes of one file
_MAX_HASHED_FILES = 2000


def _status(path: Path) -> str:
    """Differs after any write, and for any other file that is moved here."""
    status = path.lstat()
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _digest(path: Path) -> str:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return f"link to {os.readlink(path)}"
    if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED:
        return f"file {hashlib.sha256(path.read_bytes()).hexdigest()}"
    return ""


def files_under(root: Path, name: str) -> Iterator[str]:
    """The files and links at or under a name, less caches and installed packages."""
    path, name = root / name, name.rstrip("/")
    if is_cache(path):
        inner = strays(path)
    elif path.is_dir() and not path.is_symlink():
        inner = sorted(os.listdir(path))
    else:
        inner = []
        if os.path.lexists(path):
            yield name
    for child in inner:
        yield from files_under(root, f"{name}/{child}")


def with_whole_caches(root: Path, names: Iterable[str]) -> list[str]:
    """Each name, or that of the cache that it is in. Git lists the files of a cache that ignores itself."""
    cache_at = cache(is_cache)

    def outermost(name: str) -> str:
        folders = reversed(PurePosixPath(name).parents[:-1])
        return next((f"{folder}/" for folder in folders if cache_at(root / folder)), name)

    return list(dict.fromkeys(map(outermost, names)))


def beyond_commit(worktree: Repo) -> list[str]:
    """The files that differ from HEAD, and then those that are ignored."""
    found = uncommitted(worktree)
    return with_whole_caches(worktree.root, (*found.changed, *found.in_submodules, *found.ignored))


def record_provided(worktree: Repo, copied: Collection[str] = (), *, but: Collection[str] = ()) -> None:
    """Record all that a new worktree holds beyond its commit. `copied` are from the main checkout."""
    root, fingerprints = worktree.root, dict[str, str]()
    paths = [path for path in beyond_commit(worktree) if path not in but or is_cache(root / path)]
    for name in (name for path in paths if path not in but for name in files_under(root, path)):
        with suppress(OSError):
            digest = _digest(root / name) if len(fingerprints) < _MAX_HASHED_FILES else ""
            fingerprints[name] = digest or _status(root / name)
    records = {_COPIES: sorted(fingerprints.keys() & copied), _FINGERPRINTS: fingerprints, _PATHS: paths}
    for name, record in records.items():
        if record:
            write_durably(worktree.git_dir / name, json.dumps(record).encode())


def _load(worktree: Repo, name: str) -> bytes:
    with suppress(FileNotFoundError):
        return (worktree.git_dir / name).read_bytes()
    return b"{}"


def provided(worktree: Repo, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that were put there, or are in an ignored folder or a cache that was.

    That includes tracked files that `setup` changed.
    """
    known = set(json.loads(_load(worktree, _PATHS)))
    return {
        path
        for path in (paths if known else ())
        if path in known or any(f"{folder}/" in known for folder in PurePosixPath(path).parents)
    }


def copies(worktree: Repo) -> list[str]:
    """The files that came from the main checkout, outside caches."""
    return list(json.loads(_load(worktree, _COPIES)))


def unchanged(worktree: Repo, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that are files or links just as they were put there. Files in caches are not known."""
    candidates, found = provided(worktree, paths), set()
    fingerprints = json.loads(_load(worktree, _FINGERPRINTS)) if candidates else {}
    for path in candidates & fingerprints.keys():
        fingerprint = _status if fingerprints[path][0].isdigit() else _digest
        with suppress(OSError):
            if fingerprints[path] == fingerprint(worktree.root / path):
                found.add(path)
    return found
