"""The record of what `.worktreeinclude` and `setup` put in a worktree. It is kept in its git directory."""

import hashlib
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from interlock.files import write_durably
from interlock_git.caches import is_cache
from interlock_git.index import Index
from interlock_git.repo import Repo

# Every snapshot reads the paths, and few read the fingerprints, of which there can be many.
_PATHS, _FINGERPRINTS = "interlock-provided", "interlock-provided-files"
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
        return
    if path.is_dir() and not path.is_symlink():
        for child in sorted(os.listdir(path)):
            yield from files_under(root, f"{name}/{child}")
    elif os.path.lexists(path):
        yield name


def _own_name(root: Path, name: str) -> str:
    """A file's name, or that of the cache that it is in, where files come and go."""
    folders = reversed(PurePosixPath(name).parents[:-1])
    return next((f"{folder}/" for folder in folders if is_cache(root / folder)), name)


def record_provided(worktree: Repo) -> None:
    """Record all that a new worktree holds beyond its commit."""
    with Index(worktree).private() as index:
        options = ("--no-renames", "--ignored=matching", "--untracked-files=all", "--ignore-submodules=all")
        lines = index.status("--porcelain", *options)
    root, fingerprints = worktree.root, dict[str, str]()
    lines.sort(key=lambda line: line.startswith("!!"))  # first those that could land, so they are hashed
    paths = list(dict.fromkeys(_own_name(root, line[3:]) for line in lines if "D" not in line[:2]))
    for name in (name for path in paths for name in files_under(root, path)):
        with suppress(OSError):
            digest = _digest(root / name) if len(fingerprints) < _MAX_HASHED_FILES else ""
            fingerprints[name] = digest or _status(root / name)
    if paths:
        write_durably(worktree.git_dir / _FINGERPRINTS, json.dumps(fingerprints).encode())
        write_durably(worktree.git_dir / _PATHS, json.dumps(paths).encode())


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


def unchanged(worktree: Repo, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that are files or links just as they were put there, or are in a cache that was."""
    root, found = worktree.root, set()
    candidates = provided(worktree, paths)
    fingerprints = json.loads(_load(worktree, _FINGERPRINTS)) if candidates else {}
    for path in candidates:
        with suppress(OSError):
            if recorded := fingerprints.get(path):
                same = recorded == (_status if recorded[0].isdigit() else _digest)(root / path)
            else:
                same = _own_name(root, path) != path or is_cache(root / path)
            if same:
                found.add(path)
    return found
