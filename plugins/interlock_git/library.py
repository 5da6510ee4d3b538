"""libgit2, for processes that read enough to repay its import."""

import itertools
import threading
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pygit2

# Importing pygit2 costs about as much as starting git this many times.
_BREAK_EVEN = 30
_asked = itertools.count()
_local = threading.local()


def worthwhile() -> bool:
    return next(_asked) >= _BREAK_EVEN


def _open(common_dir: Path) -> "pygit2.Repository | None":
    import pygit2

    if getattr(_local, "path", None) != common_dir:
        try:
            _local.repository = pygit2.Repository(str(common_dir))
        except (pygit2.GitError, ValueError):  # SHA-256 or reftable
            _local.repository = None
        _local.path = common_dir
    opened: pygit2.Repository | None = _local.repository
    return opened


def read_blobs(common_dir: Path, names: list[str]) -> dict[str, bytes]:
    """The blobs that libgit2 can find. The caller asks git for the rest, as in a partial clone."""
    import pygit2

    found: dict[str, bytes] = {}
    if (repository := _open(common_dir)) is None:
        return found
    for name in names:
        try:
            item = repository.revparse_single(name)
        except (KeyError, ValueError, pygit2.GitError):
            continue
        if isinstance(item, pygit2.Blob):
            found[name] = item.data
    return found


def patch(old: bytes, new: bytes) -> bytes:
    """A patch with one line of context, with the hunks that git would give."""
    import pygit2
    from pygit2.enums import DiffOption

    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    made = pygit2.Patch.create_from(old, new, flag=flags, context_lines=1, interhunk_lines=0)
    return bytes(made.data)
