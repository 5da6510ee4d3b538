"""libgit2, for processes that store and compare enough texts to repay its import."""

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


def repository(common_dir: Path) -> "pygit2.Repository | None":
    """None until it is worth the import, and for a format that libgit2 cannot open."""
    if not worthwhile():
        return None
    import pygit2

    if getattr(_local, "path", None) != common_dir:
        # By default it maps whole packs, which count as this process's memory.
        pygit2.settings.mwindow_size, pygit2.settings.mwindow_mapped_limit = 1 << 20, 1 << 23
        try:
            _local.repository = pygit2.Repository(str(common_dir))
        except (pygit2.GitError, ValueError):  # SHA-256 or reftable
            _local.repository = None
        _local.path = common_dir
    opened: pygit2.Repository | None = _local.repository
    return opened


def patch(old: bytes, new: bytes) -> bytes:
    """A patch with one line of context, with the hunks that git would give."""
    import pygit2
    from pygit2.enums import DiffOption

    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    made = pygit2.Patch.create_from(old, new, flag=flags, context_lines=1, interhunk_lines=0)
    return bytes(made.data)
