"""Small lookups for code that runs before every edit. In a long-lived process they start no git."""

import hashlib
import os
import stat
from functools import lru_cache
from typing import TYPE_CHECKING

from interlock_git import library
from interlock_git.repo import OBJECT_ID, Repo
from interlock_git.trees import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, entries

if TYPE_CHECKING:
    import pygit2

_CONVERTING = ("filter", "ident", "working-tree-encoding")


def _library(repo: Repo) -> "pygit2.Repository | None":
    return library._open(repo.common_dir) if library.worthwhile() else None


def ref_tip(repo: Repo, ref: str) -> str | None:
    """The commit that a full ref name shared by all worktrees points at."""
    if (opened := _library(repo)) is None:
        return repo.resolve(ref)
    found = opened.references.get(ref)
    return str(found.resolve().target) if found else None


def head(repo: Repo) -> str:
    written = os.fsdecode((repo.git_dir / "HEAD").read_bytes()).strip()
    if OBJECT_ID.fullmatch(written):
        return written
    return ref_tip(repo, written.removeprefix("ref: ")) or repo.commit("HEAD")


def entry_at(repo: Repo, commit: str, path: str) -> Entry | None:
    """The file at `path` in a commit, which must be given by its id."""
    return _entry_at(repo.main, commit, path)


@lru_cache(maxsize=1 << 14)
def _entry_at(repo: Repo, commit: str, path: str) -> Entry | None:
    opened = _library(repo) if path.isascii() else None
    if opened is None or commit not in opened:
        return entries(repo, commit, [path]).get(path)
    try:
        found = opened.revparse_single(f"{commit}^{{tree}}")[path]  # type: ignore[index]
    except KeyError:
        return None
    return None if found.type_str == "tree" else Entry(f"{found.filemode:06o}", str(found.id))


def has_object(repo: Repo, oid: str) -> bool:
    opened = _library(repo)
    return oid in opened if opened else repo.run("cat-file", "-e", oid, ok=(0, 1, 128)).returncode == 0


def attribute(repo: Repo, path: str, name: str) -> bool:
    """Whether the main checkout's attributes say anything of `name` for a path."""
    if path.isascii() and (opened := _library(repo)) and not opened.is_bare:
        return opened.get_attr(path, name) is not None
    return not repo.main.text("check-attr", name, "--", path).endswith(": unspecified")


def store_blob(repo: Repo, content: bytes, path: str | None = None) -> str:
    """Store a blob and return its id. With a path, the content is a worktree file's, and filters apply."""
    opened = _library(repo)
    if opened and not (path and (b"\r" in content or any(attribute(repo, path, a) for a in _CONVERTING))):
        return str(opened.create_blob(content))
    source = f"--path={path}" if path else "--no-filters"
    return repo.run("hash-object", "-w", "--stdin", source, stdin=content).stdout.decode().strip()


def blob_id(content: bytes, like: str) -> str:
    """The id that content has, in a repository whose ids look like `like`."""
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()


def disk_entry(repo: Repo, path: str, known: Entry | None) -> Entry | None:
    """Store a worktree file as it is now. `known` is its last entry, which gives what the disk cannot."""
    full = repo.root / path
    try:
        mode = full.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Entry(SYMLINK, store_blob(repo, os.fsencode(os.readlink(full))))
        if not stat.S_ISREG(mode):
            return known if known and known.mode == SUBMODULE else None
        content = full.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if known and known.regular:
        unchanged = known.oid == blob_id(content, known.oid) and has_object(repo, known.oid)
        return known if unchanged else Entry(known.mode, store_blob(repo, content, path))
    return Entry(EXECUTABLE if mode & stat.S_IXUSR else FILE, store_blob(repo, content, path))
