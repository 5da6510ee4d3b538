"""A worktree's files as git would store them."""

import errno
import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from interlock_git.repo import Repo
from interlock_git.trees import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry

_MAX_COMPARED = 1 << 26  # bytes


def store_blob(repo: Repo, content: bytes, path: str | None = None) -> str:
    """Store a blob and return its id. With a path, the content is a worktree file's, and filters apply."""
    source = f"--path={path}" if path else "--no-filters"
    return repo.run("hash-object", "-w", "--stdin", source, stdin=content).stdout.decode().strip()


def object_id(kind: bytes, content: bytes, like: str) -> str:
    """The id of a blob or tree, by SHA-1 or SHA-256: whichever made the id `like`."""
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"%b %d\0%b" % (kind, len(content), content)).hexdigest()


def blob_id(content: bytes, like: str) -> str:
    return object_id(b"blob", content, like)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_file(root: Path, path: str) -> bool:
    """A file or symlink, reached through real folders only."""
    full = root / path
    return os.path.lexists(full) and not is_folder(full) and full.parent.resolve() == full.parent


def is_special(mode: int) -> bool:
    """Whether it is a device, a socket or a pipe, which git cannot store."""
    return not (stat.S_ISREG(mode) or stat.S_ISLNK(mode) or stat.S_ISDIR(mode))


def is_on_disk(repo: Repo, path: str, entry: Entry, *, any_mode: bool = False) -> bool:
    """Whether a regular file has exactly an entry's bytes and mode. A very large one is not compared."""
    with suppress(OSError):
        status = (file := repo.root / path).lstat()
        if entry.regular and stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_COMPARED:
            same_mode = any_mode or bool(status.st_mode & stat.S_IXUSR) == (entry.mode == EXECUTABLE)
            return same_mode and blob_id(file.read_bytes(), entry.oid) == entry.oid
    return False


def disk_entry(repo: Repo, path: str, known: Entry | None) -> Entry | None:
    """Store a worktree file as it is now. The mode, or submodule commit, of its `known` entry is kept."""
    full = repo.root / path
    try:
        mode = full.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Entry(SYMLINK, store_blob(repo, os.fsencode(os.readlink(full))))
        if not stat.S_ISREG(mode):
            return known if is_special(mode) or (known and known.mode == SUBMODULE) else None
        content = full.read_bytes()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
            return None
        raise
    if known and known.regular:
        unchanged = known.oid == blob_id(content, known.oid) and repo.has_object(known.oid)
        return known if unchanged else Entry(known.mode, store_blob(repo, content, path))
    return Entry(EXECUTABLE if mode & stat.S_IXUSR else FILE, store_blob(repo, content, path))
